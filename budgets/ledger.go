package budgets

import (
	"context"
	"crypto/rand"
	"errors"
	"strconv"
	"sync/atomic"
	"time"

	"toolgate/internal/retry"
)

const (
	storeTimeout = 1500 * time.Millisecond // for one step in the store
	holdPatience = 5 * time.Second         // how long a call waits for other calls' holds
)

// A Ledger keeps what keys hold and have spent. It is safe for concurrent use,
// and any number of processes may share its store.
type Ledger struct {
	book     book
	now      func() time.Time
	patience time.Duration
	timeout  time.Duration

	latestStep atomic.Pointer[step]

	process string // makes ids unique among processes
	serial  atomic.Uint64

	live    liveLeases
	backlog backlog
	tallies tallies

	watcher func(Reading)
	archive Archive // nil if calls get no rows
	tidying tidying

	stops []func() // of the workers
}

func newLedger(b book) *Ledger {
	return &Ledger{book: b, now: time.Now, patience: holdPatience, timeout: storeTimeout, process: rand.Text()[:13]}
}

// start begins the background work.
func (l *Ledger) start() *Ledger {
	l.every(renewEvery, l.renew)
	l.every(flushEvery, l.flush)
	return l
}

// every runs work until Close. What fails there is tried again at the next tick.
func (l *Ledger) every(interval time.Duration, work func(context.Context) error) {
	l.stops = append(l.stops, retry.Every(interval, func(ctx context.Context) { _ = work(ctx) }))
}

// flushEvery is how often tallies are written and failed settles tried again.
const flushEvery = 250 * time.Millisecond

func (l *Ledger) flush(ctx context.Context) error {
	return errors.Join(l.retrySettles(ctx), l.writeTallies())
}

// Close writes what is still unwritten. If that fails, the holds in question
// lapse and are charged as estimates. The Redis client or the database stays open.
func (l *Ledger) Close() error {
	for _, stop := range l.stops {
		stop()
	}
	return errors.Join(l.flush(context.Background()), l.book.close())
}

func (l *Ledger) newID() string { return l.process + strconv.FormatUint(l.serial.Add(1), 36) }
