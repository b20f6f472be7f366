package budgets

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"
)

// An Archive keeps what would crowd a ledger's store. All processes that share a
// store must share one. A name is a path of letters, digits, dots and dashes.
type Archive interface {
	// Put stores all of data or nothing.
	Put(ctx context.Context, name string, data []byte) error
	Get(ctx context.Context, name string) (io.ReadCloser, error)
	// List returns the names that begin with prefix, in any order.
	List(ctx context.Context, prefix string) ([]string, error)
	// Delete succeeds also if there is nothing of that name.
	Delete(ctx context.Context, name string) error
}

// An archive holds gzipped lines of JSON, under these names:
//
//	calls/DAY/OLDEST-NEWEST-ID.jsonl.gz  a batch of rows, the latest first
//	usage/DAY.jsonl.gz                   all sums of a closed day
//
// Any process may move anything at any time, without a lock. Whatever is moved is
// put there before it leaves the store, and readers drop what they meet twice.
const (
	rowsFolder  = "calls/"
	sumsFolder  = "usage/"
	linesSuffix = ".jsonl.gz"
)

const (
	moveEvery    = 15 * time.Second
	leastMoved   = 1000   // today's rows wait in the store until there are so many
	mostMoved    = 10_000 // in one batch
	tidyEvery    = time.Hour
	tidyTimeout  = 10 * time.Minute
	closeAfter   = lapsedKeep + 3*24*time.Hour // by then no late settle can change a day
	maxLineBytes = 1 << 20
)

// KeepRows has the ledger write a row with each settle, and move rows and old
// sums to archive in the background, telling log if it cannot. Call it before
// the first request.
func (l *Ledger) KeepRows(archive Archive, log *slog.Logger) {
	l.archive = archive
	l.every(moveEvery, func(ctx context.Context) error {
		step, cancel := context.WithTimeout(ctx, tidyTimeout)
		defer cancel()
		err := l.tidy(step)
		if err != nil && ctx.Err() == nil {
			log.Warn("the rows of calls cannot be archived, and stay in the store until they can", "error", err)
		}
		return err
	})
}

// tidying is how far one process has got. Only its worker uses it.
type tidying struct {
	next   time.Time // when earlier days are due again
	closed string    // all days up to this one are done with
}

func (l *Ledger) tidy(ctx context.Context) error {
	now := l.now()
	today := dayOf(now)
	if err := l.moveRows(ctx, today, leastMoved); err != nil || now.Before(l.tidying.next) {
		return err
	}
	closed, err := l.closedDays(ctx)
	if err != nil {
		return err
	}
	var old []string
	for _, day := range l.days(time.Time{}, now) {
		switch {
		case day <= l.tidying.closed || day == today:
		case day < dayOf(now.Add(-closeAfter)):
			old = append(old, day)
		default:
			if err := l.moveRows(ctx, day, 1); err != nil {
				return err
			}
		}
	}
	if err := l.closeDays(ctx, old, closed); err != nil {
		return err
	}
	for _, day := range closed {
		if day < dayOf(now.Add(-reportKeep)) {
			err = errors.Join(err, l.forgetDay(ctx, day))
		}
	}
	l.tidying.next = now.Add(tidyEvery)
	return err
}

// moveRows moves a day's rows to the archive, if there are at least so many.
func (l *Ledger) moveRows(ctx context.Context, day string, least int) error {
	for {
		rows, err := l.book.rows(ctx, day, mostMoved)
		if err != nil || len(rows) < least {
			return err
		}
		slices.SortFunc(rows, newestFirst)
		records := make([]string, len(rows))
		for i, r := range rows {
			records[i] = r.record
		}
		name := fmt.Sprintf("%s%s/%d-%d-%s%s", rowsFolder, day, rows[len(rows)-1].At, rows[0].At, l.newID(), linesSuffix)
		if err := l.archive.Put(ctx, name, packLines(records)); err != nil {
			return err
		}
		for moved := range slices.Chunk(rows, batchSize) {
			if err := l.book.dropRows(ctx, day, moved); err != nil {
				return err
			}
		}
		if len(rows) < mostMoved {
			return nil
		}
	}
}

// A batch is a name in the archive, with the times of its first and last row.
type batch struct {
	name           string
	oldest, newest int64
}

// batches lists a day's, the latest first.
func (l *Ledger) batches(ctx context.Context, day string) ([]batch, error) {
	folder := rowsFolder + day + "/"
	names, err := l.archive.List(ctx, folder)
	var batches []batch
	for _, name := range names {
		b := batch{name: name}
		if _, err := fmt.Sscanf(name, folder+"%d-%d-", &b.oldest, &b.newest); err == nil {
			batches = append(batches, b)
		}
	}
	slices.SortFunc(batches, func(a, b batch) int { return cmp.Compare(b.newest, a.newest) })
	return batches, err
}

// A storedSum is a line of a closed day.
type storedSum struct {
	Format int    `json:"v"`
	Key    string `json:"key"`
	Model  string `json:"model"`
	Tags   tags   `json:"tags,omitempty"`
	Totals totals `json:"totals"`
}

// closeDays looks at the days together, since a new process has hundreds, of which few need closing.
func (l *Ledger) closeDays(ctx context.Context, days, closed []string) error {
	if len(days) == 0 {
		return nil
	}
	if err := l.reapDays(ctx, days); err != nil {
		return err
	}
	used, tagged := map[string]bool{}, map[string]bool{}
	err := l.book.report(ctx, days, func(at line, _ totals) {
		used[at.day], tagged[at.day] = true, tagged[at.day] || at.tags != at.tags.anonymous()
	})
	if err != nil {
		return err
	}
	for _, day := range days {
		if tagged[day] || used[day] && !slices.Contains(closed, day) {
			if err := l.closeDay(ctx, day); err != nil {
				return err
			}
		}
		l.tidying.closed = day
	}
	return nil
}

// closeDay moves all of a day to the archive, but for its sums by key and model.
func (l *Ledger) closeDay(ctx context.Context, day string) error {
	if err := l.moveRows(ctx, day, 1); err != nil {
		return err
	}
	full, plain := sums{}, sums{}
	err := l.book.report(ctx, []string{day}, func(at line, t totals) {
		full.add(at, t)
		at.tags = at.tags.anonymous()
		plain.add(at, t)
	})
	if err != nil || len(full) == 0 {
		return err
	}
	// Another process thins the store out only after its Put. So if the name is
	// still free now, what was read is whole.
	name := sumsFolder + day + linesSuffix
	taken, err := l.archive.List(ctx, name)
	if err == nil && len(taken) == 0 {
		var records []string
		for at, t := range full {
			records = append(records, encode(storedSum{formatVersion, at.key, at.model, at.tags, t}))
		}
		err = l.archive.Put(ctx, name, packLines(records))
	}
	if err != nil || maps.Equal(full, plain) {
		return err
	}
	return l.book.replaceReport(ctx, day, plain)
}

func (l *Ledger) closedDays(ctx context.Context) ([]string, error) {
	days, err := l.archive.List(ctx, sumsFolder)
	for i, name := range days {
		days[i] = strings.TrimSuffix(strings.TrimPrefix(name, sumsFolder), linesSuffix)
	}
	return days, err
}

func (l *Ledger) readClosedDay(ctx context.Context, day string, add func(line, totals)) error {
	lines, err := openLines(ctx, l.archive, sumsFolder+day+linesSuffix)
	if err != nil {
		return err
	}
	defer lines.close()
	for lines.Scan() {
		var sum storedSum
		if err := decode(lines.name, lines.Bytes(), &sum, &sum.Format); err != nil {
			return err
		}
		add(line{day, sum.Key, sum.Model, sum.Tags}, sum.Totals)
	}
	return lines.failure()
}

// forgetDay deletes the sums last, since the rest is found by them.
func (l *Ledger) forgetDay(ctx context.Context, day string) error {
	batches, err := l.batches(ctx, day)
	for _, b := range batches {
		err = errors.Join(err, l.archive.Delete(ctx, b.name))
	}
	if err != nil {
		return err
	}
	return l.archive.Delete(ctx, sumsFolder+day+linesSuffix)
}

func packLines(lines []string) []byte {
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // the level is valid
	for _, line := range lines {
		_, _ = io.WriteString(w, line+"\n") // a buffer takes all
	}
	_ = w.Close()
	return packed.Bytes()
}

// A lineReader scans what packLines made.
type lineReader struct {
	*bufio.Scanner
	name string
	file io.Closer
}

func openLines(ctx context.Context, archive Archive, name string) (*lineReader, error) {
	file, err := archive.Get(ctx, name)
	if err != nil {
		return nil, err
	}
	text, err := gzip.NewReader(file)
	if err != nil {
		_ = file.Close()
		return nil, fmt.Errorf("%s cannot be read: %w", name, err)
	}
	r := &lineReader{bufio.NewScanner(text), name, file}
	r.Buffer(nil, maxLineBytes)
	return r, nil
}

func (r *lineReader) failure() error {
	if err := r.Err(); err != nil {
		return fmt.Errorf("%s cannot be read: %w", r.name, err)
	}
	return nil
}

func (r *lineReader) close() { _ = r.file.Close() }
