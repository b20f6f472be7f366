package budgets

import (
	"context"
	"encoding/json"
	"fmt"
	"time"
)

// formatVersion is that of everything a book stores.
const formatVersion = 1

const (
	counterGrace = 10 * time.Minute     // a counter outlives its window by this, for slow clocks
	lapsedKeep   = 7 * 24 * time.Hour   // how long a late settle can correct an estimate
	reportKeep   = 400 * 24 * time.Hour // how far back the report goes
	lapsedBatch  = 256                  // the most lapsed leases of one key that are fetched at once
)

// A book stores a ledger. It only compares and adds: all the rules are in the
// code above it, and so are the same for Redis and SQLite. Every method that
// changes a counter is atomic, and every method is harmless to repeat.
type book interface {
	// open adds the leases, which are of one key, if every claim of theirs has
	// room. It returns their counters as they were before, in order.
	open(ctx context.Context, now time.Time, leases []*lease) (opened, error)

	// move applies m if its lease is in the state m.from. It returns the lease's
	// counters as they were before, or false.
	move(ctx context.Context, now time.Time, m move) ([]counter, bool, error)

	// renew extends those of the leases that are still open.
	renew(ctx context.Context, now time.Time, leases []*lease) error

	// overdue lists open leases of the keys that were not renewed in time.
	overdue(ctx context.Context, now time.Time, keys []string) ([]*lease, error)

	counters(ctx context.Context, names []counterName) ([]counter, error)

	// putTallies replaces each tally's earlier totals.
	putTallies(ctx context.Context, tallies []tally) error

	// keys lists at least the keys that hold something from one of the days.
	keys(ctx context.Context, days []string) ([]string, error)

	// report hands over all totals of the days, perhaps several for one line.
	report(ctx context.Context, days []string, add func(line, totals)) error

	close() error
}

// A counter is one window of one limit. Used is what is spent or held.
type counter struct{ used, spent int64 }

type counterName struct{ key, name string }

type opened struct {
	ok       bool
	overdue  bool // on a refusal: some lease of the key is overdue
	counters []counter
}

// A lease is a hold as it is stored, with all that another process needs to
// charge it when its owner has died.
type lease struct {
	Format int     `json:"v"`
	ID     string  `json:"id"`
	Day    string  `json:"day"`
	Model  string  `json:"model,omitempty"`
	Input  int64   `json:"in,omitempty"`
	Output int64   `json:"out,omitempty"`
	Cost   Money   `json:"cost,omitempty"`
	Slot   bool    `json:"slot,omitempty"` // a place among concurrent requests, not a call
	Claims []claim `json:"claims"`

	key    string
	record string // the stored form
}

// A claim is a lease's share of one counter.
type claim struct {
	Counter string `json:"c"`
	Unit    Unit   `json:"u,omitempty"`
	Amount  int64  `json:"n"`

	room     int64     // the most that may be used already
	resetsAt time.Time // zero for never
}

func (l *lease) encode() {
	l.Format = formatVersion
	record, _ := json.Marshal(l) // strings and integers cannot fail
	l.record = string(record)
}

func decodeLease(key, record string) (*lease, error) {
	l := &lease{key: key, record: record}
	err := json.Unmarshal([]byte(record), l)
	if l.Format > formatVersion {
		return nil, newerFormat(l.Format)
	}
	if err != nil {
		return nil, fmt.Errorf("a hold of the key %q is damaged: %w", key, err)
	}
	return l, nil
}

func (l *lease) line() line { return line{day: l.Day, key: l.key, model: l.Model} }

// held is the lease's worst case, which is also the estimate if it lapses.
func (l *lease) held() quantity {
	return quantity{input: l.Input, output: l.Output, cost: l.Cost, estimated: true}
}

// A lease's state only moves forward, which is what makes repeats harmless.
type state int

const (
	stateOpen    state = iota
	stateLapsed        // charged as held, and remembered for a late settle
	stateSettled       // forgotten
)

// A move takes a lease to a later state. One to stateLapsed applies only while
// the lease is overdue.
type move struct {
	lease    *lease
	from, to state
	deltas   []counter // for each claim; a counter that has expired is left alone
	report   totals    // added to the lease's line
}

// An outcome is how a lease ended.
type outcome struct {
	used quantity
	made bool // the call was made, and so belongs in the report
}

// lapse is the move that charges l as held.
func (l *lease) lapse() move {
	m := l.settle(stateOpen, outcome{used: l.held(), made: !l.Slot})
	m.to = stateLapsed
	return m
}

// settle is the move that replaces what l holds, or was charged on lapsing, with o.
func (l *lease) settle(from state, o outcome) move {
	m := move{lease: l, from: from, to: stateSettled, deltas: make([]counter, len(l.Claims))}
	for i, c := range l.Claims {
		charge := o.used.in(c.Unit)
		m.deltas[i] = counter{used: charge - c.Amount, spent: charge}
	}
	if o.made {
		m.report = o.used.totals()
	}
	if from == stateLapsed {
		estimate := l.lapse()
		for i, d := range estimate.deltas {
			m.deltas[i].used -= d.used
			m.deltas[i].spent -= d.spent
		}
		m.report.add(estimate.report, -1)
	}
	return m
}
