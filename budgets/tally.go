package budgets

import (
	"maps"
	"slices"
	"sync"
)

// A tally is the running total of one line of the report, as one process saw it.
//
// A key without limits has nothing to enforce, so its calls never wait for the
// store: they add to a tally, which is written soon after. A tally is stored
// whole and under its own id, so that writing it twice is harmless.
type tally struct {
	id      string
	line    line
	totals  totals
	rows    []*row // that are not written
	written bool
}

// maxTallies bounds memory against made-up names. Beyond it, new lines have the model "other", and no tags.
const maxTallies = 50_000

type tallies struct {
	writing sync.Mutex // keeps an older total from overtaking a newer one

	mu      sync.Mutex
	byLine  map[line]*tally
	pending []*tally // those that are not written
	rows    int      // in all of those; at most maxBacklog
	day     string   // when byLine was last thinned out
}

// addTally counts the settle of a call that has no lease in the store.
func (l *Ledger) addTally(m move) {
	ts, at := &l.tallies, m.report[0].line
	ts.mu.Lock()
	defer ts.mu.Unlock()
	t := ts.byLine[at]
	if t == nil && len(ts.byLine) >= maxTallies {
		at.model, at.tags = "other", at.tags.anonymous()
		t = ts.byLine[at]
	}
	if t == nil {
		if ts.byLine == nil {
			ts.byLine = map[line]*tally{}
		}
		t = &tally{id: l.newID(), line: at, written: true}
		ts.byLine[at] = t
	}
	t.totals.add(m.report[0].totals, 1)
	if m.row != nil && ts.rows < maxBacklog {
		t.rows = append(t.rows, m.row)
		ts.rows++
	}
	ts.touch(t)
}

func (ts *tallies) touch(t *tally) {
	if t.written {
		t.written, ts.pending = false, append(ts.pending, t)
	}
}

func (l *Ledger) writeTallies() error {
	ts := &l.tallies
	ts.writing.Lock()
	defer ts.writing.Unlock()
	taken := ts.take(dayOf(l.now()))
	for batch := range slices.Chunk(taken, batchSize) {
		if err := l.book.putTallies(l.step(), batch); err != nil {
			ts.giveBack(taken)
			return unavailable(err)
		}
	}
	return nil
}

// take returns copies of the pending tallies. Once a day, and when there are
// many, it first forgets the written ones.
func (ts *tallies) take(today string) []tally {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ts.day != today || len(ts.byLine) > maxTallies/2 {
		maps.DeleteFunc(ts.byLine, func(_ line, t *tally) bool { return t.written })
		ts.day = today
	}
	taken := make([]tally, len(ts.pending))
	for i, t := range ts.pending {
		t.written = true
		taken[i] = *t
		t.rows = nil
	}
	ts.pending, ts.rows = nil, 0
	return taken
}

func (ts *tallies) giveBack(taken []tally) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	for _, t := range taken {
		kept := ts.byLine[t.line]
		kept.rows = append(t.rows, kept.rows...)
		ts.rows += len(t.rows)
		ts.touch(kept)
	}
}
