// Package control gives the operator a hold on running requests, on whichever
// replica they run: aborting a session, pausing a key or everything, and
// deciding on calls that wait for approval.
//
// Orders are written to the store and then announced. Replicas also poll, so a
// lost announcement only delays an order.
package control

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"toolgate/internal/store"
)

// The causes with which a run's context is cancelled.
var (
	ErrPaused  = errors.New("an operator has paused this work")
	ErrAborted = errors.New("the session was aborted")
)

const (
	topic        = "control"
	pollInterval = 400 * time.Millisecond
)

// Control is one replica's end of the kill switch. It is safe for concurrent use.
type Control struct {
	store store.Store
	stop  func()

	refreshing sync.Mutex // keeps an older reading from overwriting a newer one

	mu      sync.Mutex
	orders  orders
	runs    map[*Run]struct{}
	waiters map[string]chan bool // by approval
}

// New reads the orders in force, and follows their changes until Close.
func New(ctx context.Context, s store.Store) (*Control, error) {
	c := &Control{store: s, runs: map[*Run]struct{}{}, waiters: map[string]chan bool{}}
	if err := c.Refresh(ctx); err != nil {
		return nil, fmt.Errorf("read what is paused: %w", err)
	}
	c.stop = store.Watch(ctx, s, topic, pollInterval, func(ctx context.Context) {
		_ = c.Refresh(ctx) // the last known orders hold while the store is down
		c.wakeDecided(ctx)
	})
	return c, nil
}

// Close stops following orders. It does not end runs.
func (c *Control) Close() { c.stop() }

// A Run is one request that can be stopped.
type Run struct {
	control *Control
	cancel  context.CancelCauseFunc
	key     string
	session string
	seen    int64 // the serial number of the last order before it began
}

// Begin registers a request, without I/O. It returns ErrPaused if the key is
// paused. Otherwise the context ends with ErrPaused or ErrAborted as its cause
// when the run is stopped, and the caller must call End.
func (c *Control) Begin(ctx context.Context, key string) (context.Context, *Run, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.orders.pauses(key) {
		return ctx, nil, ErrPaused
	}
	run := &Run{control: c, key: key, seen: c.orders.Serial}
	ctx, run.cancel = context.WithCancelCause(ctx)
	c.runs[run] = struct{}{}
	return ctx, run, nil
}

// Bind says which session the run works in, so that aborting it stops the run.
func (r *Run) Bind(session string) {
	r.control.mu.Lock()
	defer r.control.mu.Unlock()
	r.session = session
	r.obey(r.control.orders)
}

// End releases the run and cancels its context. Ending twice is harmless.
func (r *Run) End() {
	r.control.mu.Lock()
	defer r.control.mu.Unlock()
	delete(r.control.runs, r)
	r.cancel(nil)
}

func (r *Run) obey(o orders) {
	if o.pauses(r.key) || r.heeds(o.Stops[target("", "")]) || r.heeds(o.Stops[target(r.key, "")]) {
		r.cancel(ErrPaused)
	} else if r.session != "" && r.heeds(o.Stops[target(r.key, r.session)]) {
		r.cancel(ErrAborted)
	}
}

// heeds reports whether a stop arrived here after the run began. Serial numbers
// decide that, since the clocks of replicas may differ.
func (r *Run) heeds(s stop) bool { return s.Serial > r.seen }
