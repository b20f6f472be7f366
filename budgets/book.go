package budgets

import (
	"context"
	"strconv"
	"strings"
	"time"
)

// formatVersion is that of everything a book stores. It rises only when an older
// program, which may share the store during an upgrade, would misread something.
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
	// open adds the leases, which are of one key, if every posting of theirs has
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

	// credit adds each posting's amount to its counter's credit, unless the key has record already.
	credit(ctx context.Context, now time.Time, key string, postings []posting, record string) error

	// credits lists a key's records of credits, the latest first.
	credits(ctx context.Context, key string, since time.Time) ([]string, error)

	// putTallies replaces each tally's earlier totals, and adds its rows.
	putTallies(ctx context.Context, tallies []tally) error

	// keys lists at least the keys that hold something from one of the days.
	keys(ctx context.Context, days []string) ([]string, error)

	// report hands over all totals of the days, perhaps several for one line.
	report(ctx context.Context, days []string, add func(line, totals)) error

	// replaceReport replaces all totals of the day, for one key at a time at least.
	replaceReport(ctx context.Context, day string, lines sums) error

	// rows lists up to limit of the day's rows, in any order.
	rows(ctx context.Context, day string, limit int) ([]*row, error)

	dropRows(ctx context.Context, day string, rows []*row) error

	close() error
}

// A counter is one window of one limit. Used is what is spent or held.
type counter struct{ used, spent, credit int64 }

func (c counter) admits(wanted posting) bool { return c.used-c.credit <= wanted.room }

type counterName struct{ key, name string }

type opened struct {
	ok       bool
	overdue  bool // on a refusal: some lease of the key is overdue
	counters []counter
}

// A lease is a hold as it is stored, with all that another process needs to
// charge it when its owner has died.
type lease struct {
	Format   int       `json:"v"`
	ID       string    `json:"id"`
	Day      string    `json:"day"`
	Model    string    `json:"model,omitempty"`
	Input    int64     `json:"in,omitempty"`
	Output   int64     `json:"out,omitempty"`
	Cost     Money     `json:"cost,omitempty"`
	Postings []posting `json:"claims"`
	attribution

	// Unreported is set on a place among concurrent requests, and on a team's
	// share of a call, which the report has under the key.
	Unreported bool `json:"slot,omitempty"`

	key    string
	record string // the stored form
}

// A posting is an amount for one counter: what a lease holds of it, or a credit.
type posting struct {
	Counter string `json:"c"`
	Unit    Unit   `json:"u,omitempty"`
	Amount  int64  `json:"n"`

	room     int64     // the most that may be used already, beyond credits
	resetsAt time.Time // zero for never
}

func decodeLease(key, record string) (*lease, error) {
	l := &lease{key: key, record: record}
	return l, decode("a hold of the key "+strconv.Quote(key), []byte(record), l, &l.Format)
}

// line is the place in the report of a call that ended so.
func (l *lease) line(o outcome) line {
	at := line{l.Day, l.key, l.Model, l.Tags}
	if o.billed || o.used.cost > 0 {
		at.tags = tags(strings.TrimSuffix(string(at.tags), unpriced))
	}
	return at
}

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
	deltas   []counter // for each posting; a counter that has expired is left alone
	report   []entry
	row      *row // may be nil
}

// An entry is added to a line of the report.
type entry struct {
	line   line
	totals totals
}

// An outcome is how a lease ended.
type outcome struct {
	used       quantity
	cacheWrite int64 // of used.input
	reasoning  int64 // of used.output
	made       bool  // the call was made, and so belongs in the report
	billed     bool  // the upstream said what it cost
	void       bool  // the hold was never handed out, so not even its request counts
}

// lapse is the move that charges l as held.
func (l *lease) lapse() move {
	return l.move(stateOpen, stateLapsed, outcome{used: l.held(), made: true})
}

// settle is the move that replaces what l holds, or was charged on lapsing, with o.
func (l *lease) settle(from state, o outcome) move {
	m := l.move(from, stateSettled, o)
	if from == stateLapsed {
		estimate := l.lapse()
		for i, d := range estimate.deltas {
			m.deltas[i].used -= d.used
			m.deltas[i].spent -= d.spent
		}
		for _, e := range estimate.report {
			undone := entry{line: e.line}
			undone.totals.add(e.totals, -1)
			m.report = append(m.report, undone)
		}
	}
	return m
}

func (l *lease) move(from, to state, o outcome) move {
	m := move{lease: l, from: from, to: to, deltas: make([]counter, len(l.Postings))}
	for i, c := range l.Postings {
		var charge int64
		if !o.void {
			charge = o.used.in(c.Unit)
		}
		m.deltas[i] = counter{used: charge - c.Amount, spent: charge}
	}
	if o.made && !l.Unreported {
		m.report = []entry{{l.line(o), o.used.totals()}}
	}
	if o.made || from == stateLapsed {
		m.row = l.newRow(to, o)
	}
	return m
}
