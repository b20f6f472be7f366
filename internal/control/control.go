// Package control gives the operator a hold on running requests, on whichever
// replica they run: aborting a run or a session, pausing a key or everything, and
// deciding on calls that wait for approval.
//
// Orders are written to the store and then announced. Replicas also poll, so a
// lost announcement only delays an order.
package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"toolgate/internal/store"
)

// The causes with which a run's context is cancelled.
var (
	ErrPaused  = errors.New("an operator has paused this work")
	ErrAborted = errors.New("the run was aborted")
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
	runs    map[*Handle]struct{}
	waiters map[string]chan bool // by approval
	onStop  func(stopped func(key, name string) bool)
}

// New reads the orders in force, and follows their changes until Close.
func New(ctx context.Context, s store.Store) (*Control, error) {
	c := &Control{store: s, runs: map[*Handle]struct{}{}, waiters: map[string]chan bool{}}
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

// OnStop has halt called after each order that stops work, for what goes on outside
// any request. stopped tells whether a key's session is meant. halt must not block.
func (c *Control) OnStop(halt func(stopped func(key, session string) bool)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.onStop = halt
}

// A Handle is how orders reach one run, or other request.
type Handle struct {
	control *Control
	cancel  context.CancelCauseFunc
	key     string
	names   []string
	seen    int64 // the serial number of the last order before it began
}

// Begin registers a request, without I/O. It returns ErrPaused if the key is
// paused. Otherwise the context ends with ErrPaused or ErrAborted as its cause
// when the request is stopped, and the caller must call End. See Bind for names.
func (c *Control) Begin(ctx context.Context, key string, names ...string) (context.Context, *Handle, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.orders.pauses(key) {
		return ctx, nil, ErrPaused
	}
	h := &Handle{control: c, key: key, names: names, seen: c.orders.Serial}
	ctx, h.cancel = context.WithCancelCause(ctx)
	c.runs[h] = struct{}{}
	return ctx, h, nil
}

// Bind adds a name by which the run can be aborted: its own id, or its session's.
func (h *Handle) Bind(name string) {
	h.control.mu.Lock()
	defer h.control.mu.Unlock()
	h.names = append(h.names, name)
	h.obey(h.control.orders)
}

// Unbind takes a name away again, as when the run has forked from that session.
func (h *Handle) Unbind(name string) {
	h.control.mu.Lock()
	defer h.control.mu.Unlock()
	h.names = slices.DeleteFunc(h.names, func(bound string) bool { return bound == name })
}

// Abort stops the run as an order would.
func (h *Handle) Abort() { h.Stop(ErrAborted) }

// Stop cancels the run's context for any cause.
func (h *Handle) Stop(cause error) { h.cancel(cause) }

// End releases the handle and cancels its context. Ending twice is harmless.
func (h *Handle) End() {
	h.control.mu.Lock()
	defer h.control.mu.Unlock()
	delete(h.control.runs, h)
	h.cancel(nil)
}

func (h *Handle) obey(o orders) {
	// Serial numbers tell whether a stop came after the run began, since the clocks of replicas may differ.
	stopped := func(key, name string) bool { return o.stopsAfter(h.seen, key, name) }
	if o.pauses(h.key) || stopped("", "") || stopped(h.key, "") {
		h.cancel(ErrPaused)
	} else if slices.ContainsFunc(h.names, func(name string) bool { return stopped(h.key, name) }) {
		h.Abort()
	}
}
