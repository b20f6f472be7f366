package budgets

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// ErrBadCursor says that a text is not a [Row.Cursor].
var ErrBadCursor = errors.New("that is not the cursor of a row")

// Rows yields the calls that q selects, the latest first, from the start or from
// after a cursor. It holds few of them in memory, however many there are. Only a
// ledger that was told to [Ledger.KeepRows] has any.
func (l *Ledger) Rows(ctx context.Context, q Query, after string) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		last, err := parseCursor(after)
		if err != nil {
			yield(Row{}, err)
			return
		}
		days := l.days(q.From, q.To)
		if l.archive == nil || len(days) == 0 {
			return
		}
		if err := l.catchUp(ctx, days); err != nil {
			yield(Row{}, err)
			return
		}
		for _, day := range slices.Backward(days) {
			if after != "" && day > last.day() {
				continue
			}
			for r, err := range l.rowsOf(ctx, day, last) {
				if err != nil {
					yield(Row{}, unavailable(err))
					return
				}
				if !r.Void && q.selects(line{day, r.Key, r.Model, r.Tags}) && !yield(r.public(), nil) {
					return
				}
			}
		}
	}
}

// parseCursor returns a row that sorts after all those of the cursor's call.
func parseCursor(cursor string) (*row, error) {
	if cursor == "" {
		return &row{attribution: attribution{At: math.MaxInt64}}, nil
	}
	micros, id, _ := strings.Cut(cursor, "-")
	at, err := strconv.ParseInt(micros, 10, 64)
	if err != nil || id == "" || time.UnixMicro(at).Year() > 9999 {
		return nil, ErrBadCursor
	}
	return &row{ID: id, attribution: attribution{At: at}}, nil
}

// rowsOf yields one row for each call of a day that sorts after last.
func (l *Ledger) rowsOf(ctx context.Context, day string, last *row) iter.Seq2[*row, error] {
	return func(yield func(*row, error) bool) {
		// The store is read first, since a row is put into the archive before it leaves there.
		waiting, err := l.waitingRows(ctx, day)
		var batches []batch
		if err == nil {
			batches, err = l.batches(ctx, day)
		}
		if err != nil {
			yield(nil, err)
			return
		}
		slices.SortFunc(waiting, newestFirst)
		m := &merge{archive: l.archive, unread: slices.DeleteFunc(batches, func(b batch) bool { return b.oldest > last.At })}
		defer m.close()
		m.add(&rowsInMemory{waiting})
		for {
			r, err := m.next(ctx)
			switch {
			case err != nil:
				yield(nil, err)
				return
			case r == nil:
				return
			case r.ID == last.ID || newestFirst(r, last) < 0:
				continue
			case !yield(r, nil):
				return
			}
			last = r
		}
	}
}

// waitingRows returns a day's rows in the store. If the mover has fallen behind,
// it does its work first, so as not to hold them all in memory.
func (l *Ledger) waitingRows(ctx context.Context, day string) ([]*row, error) {
	rows, err := l.book.rows(ctx, day, mostMoved)
	if err != nil || len(rows) < mostMoved {
		return rows, err
	}
	if err := l.moveRows(ctx, day, 1); err != nil {
		return nil, err
	}
	return l.book.rows(ctx, day, math.MaxInt)
}

// A rowSource has rows in order, the latest first. next returns nil after the last.
type rowSource interface {
	next() (*row, error)
	close()
}

type rowsInMemory struct{ left []*row }

func (s *rowsInMemory) next() (*row, error) {
	if len(s.left) == 0 {
		return nil, nil
	}
	first := s.left[0]
	s.left = s.left[1:]
	return first, nil
}

func (*rowsInMemory) close() {}

// A merge reads sources as one. It opens a batch only on reaching its time, so
// that only those that overlap are open at once.
type merge struct {
	archive Archive
	unread  []batch // the latest first
	open    []head
	err     error
}

// A head is the next row of a source.
type head struct {
	*row
	source rowSource
}

// add puts a source's next row in its place, or closes a source that has ended.
func (m *merge) add(source rowSource) {
	first, err := source.next()
	m.err = cmp.Or(m.err, err)
	if first == nil {
		source.close()
		return
	}
	at, _ := slices.BinarySearchFunc(m.open, first, func(h head, r *row) int { return newestFirst(h.row, r) })
	m.open = slices.Insert(m.open, at, head{first, source})
}

func (m *merge) next(ctx context.Context) (*row, error) {
	for m.err == nil && len(m.unread) > 0 && (len(m.open) == 0 || m.unread[0].newest >= m.open[0].At) {
		lines, err := openLines(ctx, m.archive, m.unread[0].name)
		if err != nil {
			return nil, err
		}
		m.unread = m.unread[1:]
		m.add(archivedRows{lines})
	}
	if m.err != nil || len(m.open) == 0 {
		return nil, m.err
	}
	first := m.open[0]
	m.open = slices.Delete(m.open, 0, 1)
	m.add(first.source)
	return first.row, nil
}

func (m *merge) close() {
	for _, h := range m.open {
		h.source.close()
	}
}

type archivedRows struct{ *lineReader }

func (s archivedRows) next() (*row, error) {
	if !s.Scan() {
		return nil, s.failure()
	}
	return decodeRow(s.Text())
}
