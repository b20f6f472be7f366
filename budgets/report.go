package budgets

import (
	"cmp"
	"context"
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
	days := l.days(from, to)
	if len(days) == 0 {
		return nil, nil
	}
	if err := l.writeTallies(ctx); err != nil {
		return nil, err
	}
	sums, err := l.sum(ctx, days)
	if err != nil {
		return nil, unavailable(err)
	}
	report := make([]Spend, 0, len(sums))
	for at, t := range sums {
		if t[colCalls] > 0 {
			report = append(report, Spend{
				Day: at.day, Key: at.key, Model: at.model, Calls: t[colCalls],
				Input: t[colInput], CachedInput: t[colCachedInput], Output: t[colOutput],
				Cost: Money(t[colCost]), Estimated: Money(t[colEstimated]),
			})
		}
	}
	slices.SortFunc(report, func(a, b Spend) int {
		return cmp.Or(cmp.Compare(a.Day, b.Day), cmp.Compare(a.Key, b.Key), cmp.Compare(a.Model, b.Model))
	})
	return report, nil
}

// sum adds up the days' lines, dead holds included.
func (l *Ledger) sum(ctx context.Context, days []string) (map[line]totals, error) {
	keys, err := l.book.keys(ctx, days)
	if err != nil {
		return nil, err
	}
	for batch := range slices.Chunk(keys, batchSize) {
		if err := l.reap(ctx, batch...); err != nil {
			return nil, err
		}
	}
	sums := map[line]totals{}
	return sums, l.book.report(ctx, days, func(at line, t totals) {
		t.add(sums[at], 1)
		sums[at] = t
	})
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
type line struct{ day, key, model string }

const maxModelName = 200

func newLine(now time.Time, key, model string) line {
	return line{day: dayOf(now), key: key, model: strings.ToValidUTF8(model[:min(len(model), maxModelName)], "?")}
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
