// Package run is the loop: it asks the model, makes the calls that are the
// proxy's, and asks again until there is an answer. It knows neither HTTP nor
// any client's wire format. A front hands it a [Request], and gets [Event]s.
//
// A run is not a connection. From its first tool, or once its client has left,
// it has a record in the store, and each call's start is written there before
// the call is made. A request that repeats it follows it, or continues it from
// its stored rounds, on any replica. So no call is ever started twice.
//
// Start reading at loop.go for the loop, and at run.go for the record's life.
package run

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	"toolgate/budgets"
	"toolgate/internal/blob"
	"toolgate/internal/chat"
	"toolgate/internal/control"
	"toolgate/internal/event"
	"toolgate/internal/object"
	"toolgate/internal/prices"
	"toolgate/internal/secret"
	"toolgate/internal/session"
	"toolgate/internal/store"
	"toolgate/internal/weight"
	"toolgate/toolexec"
)

// The text of these errors is written for the client.
var (
	// ErrClientGone is what a Client returns once it takes no more events.
	ErrClientGone   = errors.New("the client went away")
	ErrShuttingDown = errors.New("the proxy is shutting down; send the request again")
	ErrNotFound     = errors.New("there is no such run for this key; its id is the header X-Toolgate-Run")
	ErrMismatch     = errors.New("this Idempotency-Key came with another request before; use a new key for each request")
	ErrTakenOver    = errors.New("this replica lost touch with the store, and a repeat of the request has taken the run over")
)

// Options are the parts that runs work with.
type Options struct {
	Store    store.Store
	Blobs    blob.Store
	Objects  *object.Store
	Control  *control.Control
	Ledger   *budgets.Ledger
	Prices   *prices.Prices
	Sessions *session.Sessions
	Tools    *toolexec.Catalogue
	Masker   *secret.Masker
	Events   event.Sink
	Log      *slog.Logger

	// Explain says what a client may know of an error.
	Explain func(error) *chat.Error
	// Revive completes a background run's request, on the replica that takes the
	// run up: with its Key and Router, and the front's Chat and Voice.
	Revive func(ctx context.Context, key string, from Background, req *Request) (Client, error)
}

// A Runner is one replica's access to all runs. It is safe for concurrent use.
type Runner struct {
	Options

	ctx    context.Context // of every run
	cancel context.CancelCauseFunc

	counts     weight.Counts
	precedents precedents
	onces      onceCounts

	attached     sync.Map // the ids of recorded runs that have their client here
	background   sync.WaitGroup
	draining     atomic.Bool
	sweeping     sync.Once
	stopSweeping func()
}

// NewRunner returns a runner that the caller must Close.
func NewRunner(o Options) *Runner {
	r := &Runner{Options: o}
	r.ctx, r.cancel = context.WithCancelCause(context.Background())
	return r
}

// Watch begins to take up background runs that have no replica, and to clear
// away what expired runs have left. After Drain it does nothing.
func (r *Runner) Watch() {
	r.sweeping.Do(func() { r.stopSweeping = store.Watch(r.ctx, r.Store, dueTopic, leaseTime, r.sweep) })
}

// Drain takes up no more background runs, and hands those that are here to
// another replica as each completes a round. It returns when all have gone.
func (r *Runner) Drain() {
	r.draining.Store(true)
	r.sweeping.Do(func() { r.stopSweeping = func() {} })
	r.stopSweeping()
	r.background.Wait()
}

// Close ends every run with ErrShuttingDown. Those that have worked can be continued.
func (r *Runner) Close() {
	r.cancel(ErrShuttingDown)
	r.Drain()
}
