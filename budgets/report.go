package budgets

import (
	"context"
	"encoding/binary"
	"maps"
	"slices"
	"strings"
	"time"
)

// Spend is what one key spent on one model in one UTC day.
type Spend struct {
	Day         string // as 2006-01-02
	Key         string
	Model       string
	Calls       int64
	Input       int64
	CachedInput int64 // part of Input
	Output      int64
	Cost        Money
	Estimated   Money // the part of Cost that rests on estimates
}

// Report lists spend from the UTC day of from to that of to, both included,
// ordered by day, key and model. It goes back 400 days. Calls of keys without
// limits that other processes made may take a moment to appear.
func (l *Ledger) Report(ctx context.Context, from, to time.Time) ([]Spend, error) {
	sums, err := l.SumBy(ctx, Query{From: from, To: to}, "day", "key", "model")
	var report []Spend
	for _, s := range sums {
		report = append(report, Spend{
			Day: s.Values[0], Key: s.Values[1], Model: s.Values[2], Calls: s.Calls,
			Input: s.Input, CachedInput: s.CachedInput, Output: s.Output, Cost: s.Cost, Estimated: s.Estimated,
		})
	}
	return report, err
}

// A Sum is the spend of the calls that are alike in some fields.
type Sum struct {
	Values      []string // of those fields; "" for calls that have none
	Calls       int64
	Unpriced    int64 // of Calls, those whose cost is not known
	Input       int64
	CachedInput int64 // part of Input
	Output      int64
	Cost        Money
	Estimated   Money // the part of Cost that rests on estimates
}

// SumBy is Report for the calls that q selects, summed and ordered by any of a
// [Query]'s fields. A call counts for its key's own team alone. The sums are kept
// up with each settle, so the time that this takes does not grow with the calls.
func (l *Ledger) SumBy(ctx context.Context, q Query, fields ...string) ([]Sum, error) {
	days := l.days(q.From, q.To)
	if len(days) == 0 {
		return nil, nil
	}
	if err := l.catchUp(ctx, days); err != nil {
		return nil, err
	}
	groups, values := map[string]*Sum{}, make([]string, len(fields))
	var name []byte
	tagged := slices.ContainsFunc(slices.AppendSeq(slices.Clone(fields), maps.Keys(q.Where)), func(f string) bool { return !isPlain(f) })
	err := l.eachLine(ctx, days, tagged, func(at line, t totals) {
		if !q.selects(at) {
			return
		}
		name = name[:0]
		for i, field := range fields {
			values[i] = at.get(field)
			name = append(binary.AppendUvarint(name, uint64(len(values[i]))), values[i]...)
		}
		sum := groups[string(name)]
		if sum == nil {
			sum = &Sum{Values: slices.Clone(values)}
			groups[string(name)] = sum
		}
		sum.add(t, at.tags.unpriced())
	})
	if err != nil {
		return nil, unavailable(err)
	}
	sums := make([]Sum, 0, len(groups))
	for _, sum := range groups {
		if sum.Calls > 0 || sum.Cost != 0 {
			sums = append(sums, *sum)
		}
	}
	slices.SortFunc(sums, func(a, b Sum) int { return slices.Compare(a.Values, b.Values) })
	return sums, nil
}

func (s *Sum) add(t totals, unpriced bool) {
	s.Calls += t[colCalls]
	s.Input += t[colInput]
	s.CachedInput += t[colCachedInput]
	s.Output += t[colOutput]
	s.Cost += Money(t[colCost])
	s.Estimated += Money(t[colEstimated])
	if unpriced {
		s.Unpriced += t[colCalls]
	}
}

// catchUp writes what is known of the days but not yet stored: this process's tallies, and dead holds.
func (l *Ledger) catchUp(ctx context.Context, days []string) error {
	if err := l.writeTallies(); err != nil {
		return err
	}
	if err := l.reapDays(ctx, days); err != nil {
		return unavailable(err)
	}
	return nil
}

func (l *Ledger) reapDays(ctx context.Context, days []string) error {
	keys, err := l.book.keys(ctx, days)
	if err != nil {
		return err
	}
	for batch := range slices.Chunk(keys, batchSize) {
		if err := l.reap(ctx, batch...); err != nil {
			return err
		}
	}
	return nil
}

// eachLine hands over all totals of the days. If their tags matter, those of
// closed days come from the archive.
func (l *Ledger) eachLine(ctx context.Context, days []string, tagged bool, add func(line, totals)) error {
	if !tagged || l.archive == nil || days[0] >= dayOf(l.now().Add(-lapsedKeep)) {
		return l.book.report(ctx, days, add)
	}
	closed, err := l.closedDays(ctx)
	if err != nil {
		return err
	}
	var open []string
	for _, day := range days {
		if !slices.Contains(closed, day) {
			open = append(open, day)
		} else if err := l.readClosedDay(ctx, day, add); err != nil {
			return err
		}
	}
	return l.book.report(ctx, open, add)
}

// days lists those from from to to on which spend may be recorded.
func (l *Ledger) days(from, to time.Time) []string {
	const day = 24 * time.Hour
	now := l.now()
	var days []string
	for at := now.Add(-reportKeep).Truncate(day); at.Before(now.Add(day)); at = at.Add(day) {
		if at.Add(day).After(from) && !at.After(to) {
			days = append(days, dayOf(at))
		}
	}
	return days
}

func dayOf(t time.Time) string { return t.UTC().Format(time.DateOnly) }

// A line is a place in the report.
type line struct {
	day, key, model string
	tags            tags
}

type sums map[line]totals

func (s sums) add(at line, t totals) {
	t.add(s[at], 1)
	s[at] = t
}

const maxModelName = 200

func modelName(name string) string {
	return strings.ToValidUTF8(name[:min(len(name), maxModelName)], "?")
}

// The columns of the report. Their order is part of the stored format.
const (
	colCalls = iota
	colInput
	colCachedInput
	colOutput
	colCost
	colEstimated
	columns
)

type totals [columns]int64

func (t *totals) add(other totals, sign int64) {
	for i, n := range other {
		t[i] += sign * n
	}
}
