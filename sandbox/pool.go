package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"toolgate/sandbox/internal/wire"
)

// ErrUnavailable means that the pool could not supply a sandbox.
var ErrUnavailable = errors.New("no sandbox is available")

const (
	startTimeout   = 3 * time.Minute // a back end may make a start wait for others
	putAwayTimeout = time.Minute
)

// Options size a pool.
type Options struct {
	Size         int               // sandboxes kept warm
	Max          int               // alive at once, warm ones included; default 64
	IdleTimeout  time.Duration     // how long a released sandbox lives; default 10 minutes
	Queue        int               // callers that may wait for room; default 4 times Max
	QueueTimeout time.Duration     // how long each may wait; default 30 seconds
	Env          map[string]string // for every command
	Log          *slog.Logger

	// BackgroundTimeout is how long a released sandbox may live while it has a background job.
	BackgroundTimeout time.Duration
	// Preload names Python modules for warm sandboxes to import when there is CPU to spare.
	Preload []string
}

// A Pool lends each session one sandbox, and keeps some warm for the sessions
// to come. A sandbox that a session has had is destroyed, never lent again.
//
// One owner may fill the pool, but not at another's cost: a free place goes to
// the waiting owner who has least, and room is made from the one who has most.
type Pool struct {
	backend  Backend
	options  Options
	programs []string

	closeOnce func() error
	ctx       context.Context // ends with Close
	stop      context.CancelFunc
	keepers   sync.WaitGroup

	mu       sync.Mutex
	slots    map[*slot]struct{} // all that count towards Max
	sessions map[string]*slot
	waiters  map[*waiter]struct{}
	changed  chan struct{} // closed and replaced whenever a waiter might now succeed
}

// NewPool proves with a trial run that the back end works, and then warms
// sandboxes in the background. The pool owns the back end, even on failure.
func NewPool(ctx context.Context, backend Backend, options Options) (*Pool, error) {
	options.Max = cmp.Or(options.Max, 64)
	options.IdleTimeout = cmp.Or(options.IdleTimeout, 10*time.Minute)
	options.Queue = cmp.Or(options.Queue, 4*options.Max)
	options.QueueTimeout = cmp.Or(options.QueueTimeout, 30*time.Second)
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	p := &Pool{
		backend:  backend,
		options:  options,
		slots:    map[*slot]struct{}{},
		sessions: map[string]*slot{},
		waiters:  map[*waiter]struct{}{},
		changed:  make(chan struct{}),
	}
	p.closeOnce = sync.OnceValue(p.close)
	p.ctx, p.stop = context.WithCancel(context.WithoutCancel(ctx))
	if err := p.trial(ctx); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	if options.Size > 0 {
		p.keepers.Go(p.refill)
		p.keepers.Go(p.preload)
	}
	return p, nil
}

// trial goes all the way to a command's output, since a host that forbids
// sandboxes may well allow their first steps.
func (p *Pool) trial(ctx context.Context) error {
	sb, err := p.start(ctx, Spec{})
	if err != nil {
		return err
	}
	defer sb.Close()
	out, err := sb.Run(ctx, Command{Script: "echo ready > trial && read -r word < trial && echo $word", Timeout: startTimeout})
	if err != nil {
		return fmt.Errorf("the sandbox starts but runs no command; does it have a shell? %w", err)
	}
	if out.ExitStatus != 0 {
		return fmt.Errorf("a trial command failed in the sandbox with status %d: %s", out.ExitStatus, out.Text)
	}
	p.programs = sb.Programs()
	return nil
}

func (p *Pool) start(ctx context.Context, spec Spec) (*Sandbox, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	defer context.AfterFunc(p.ctx, cancel)()
	process, err := p.backend.Start(ctx, spec)
	if err != nil {
		return nil, err
	}
	env := map[string]string{}
	if spec.Mount == "" { // so that what pip installs is saved with the files, but litters nobody's folder
		env["PYTHONUSERBASE"] = Workspace + "/" + wire.Installed
	}
	maps.Copy(env, p.options.Env)
	return Attach(ctx, process, p.backend.Info(), env)
}

// Info says which isolation and limits are in force.
func (p *Pool) Info() Info { return p.backend.Info() }

// Programs lists the well-known programs that the sandboxes have.
func (p *Pool) Programs() []string { return slices.Clone(p.programs) }

// Stats counts a pool's sandboxes by state.
type Stats struct {
	Starting int `json:"starting"`
	Warm     int `json:"warm"` // ready, and nobody's yet
	Busy     int `json:"busy"`
	Idle     int `json:"idle"` // released, and kept for their sessions
	Stopping int `json:"stopping"`
	Queued   int `json:"queued"` // callers waiting for room
	Max      int `json:"max"`
}

// Stats describes the pool at this moment.
func (p *Pool) Stats() Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	var n [stopping + 1]int
	for s := range p.slots {
		n[s.state]++
	}
	return Stats{
		Starting: n[warming] + n[starting], Warm: n[spare], Busy: n[busy], Idle: n[idle], Stopping: n[stopping],
		Queued: len(p.waiters), Max: p.options.Max,
	}
}

// Close destroys every sandbox, busy or not, and closes the back end. Drain
// first, to have the idle ones put away. Closing twice is harmless.
func (p *Pool) Close() error { return p.closeOnce() }

func (p *Pool) close() error {
	p.mu.Lock()
	p.stop() // under the lock, so that no keeper is added once the wait has begun
	p.mu.Unlock()
	p.keepers.Wait()
	return p.backend.Close()
}

// announce wakes all who wait for the pool to change. The lock must be held.
func (p *Pool) announce() {
	close(p.changed)
	p.changed = make(chan struct{})
}
