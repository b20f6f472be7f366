// Package sandbox runs untrusted commands, Python and file operations in
// isolation, and keeps a pool of sandboxes ready for it.
//
// A [Backend] starts a guest program as process 1 of an isolated environment.
// A [Sandbox] is the other end of that guest's standard streams. It assumes
// that the guest may have been taken over: every frame, path and size that it
// reads is checked, and a guest that breaks the protocol is destroyed.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/yamux"

	"toolgate/sandbox/internal/wire"
)

// Workspace is the folder, inside a sandbox, to which paths are relative.
const Workspace = wire.Workspace

// ErrGone reports a sandbox that has died or was closed. It stays gone.
var ErrGone = errors.New("the sandbox is gone")

// Sandbox is one running sandbox. It is safe for concurrent use.
type Sandbox struct {
	process  Process
	session  *yamux.Session
	programs []string
	warm     atomic.Bool

	dir    atomic.Pointer[string]
	outlet atomic.Pointer[connection]
	cell   atomic.Pointer[scope] // of the Python code that is running
	kernel chan struct{}         // held while Python code runs

	ending   sync.Once
	gone     chan struct{}
	cause    error // why it is gone
	closeErr error
	served   chan struct{} // closed once no callout is left
}

// Attach greets the guest in a process that a back end has started. Commands
// get env on top of the image's variables. The Sandbox owns the process from
// then on, and closes it even if Attach fails.
func Attach(ctx context.Context, process Process, info Info, env map[string]string) (*Sandbox, error) {
	session, err := yamux.Client(&screen{ReadWriter: process}, wire.Multiplexing())
	if err != nil {
		return nil, errors.Join(err, process.Close())
	}
	s := &Sandbox{
		process: process,
		session: session,
		kernel:  make(chan struct{}, 1),
		gone:    make(chan struct{}),
		served:  make(chan struct{}),
	}
	go s.serveCallouts()
	rlimits := wire.Rlimits{Data: info.Rlimits.Data, Processes: int64(info.Rlimits.Processes)}
	hello := wire.Hello{Version: wire.Version, Env: env, Pids: info.Limits.PIDs, Rlimits: rlimits}
	if err := s.greet(ctx, hello); err != nil {
		_ = s.Close()
		return nil, fmt.Errorf("greeting the guest: %w", err)
	}
	return s, nil
}

var programName = regexp.MustCompile(`^[a-z0-9+._-]{1,32}$`)

func (s *Sandbox) greet(ctx context.Context, hello wire.Hello) error {
	reply, err := s.ask(ctx, wire.Request{Op: wire.OpHello, Hello: hello})
	if err != nil {
		return err
	}
	if reply.Version != wire.Version {
		return fmt.Errorf("it speaks version %d of the protocol, not %d; build it from the same source as the proxy", reply.Version, wire.Version)
	}
	odd := func(name string) bool { return !programName.MatchString(name) }
	if len(reply.Programs) > 64 || slices.ContainsFunc(reply.Programs, odd) {
		return s.violation("a bad list of programs")
	}
	s.programs = reply.Programs
	return nil
}

// ID is the back end's name for the sandbox.
func (s *Sandbox) ID() string { return s.process.ID() }

// Warm reports whether the sandbox was ready before it was asked for.
func (s *Sandbox) Warm() bool { return s.warm.Load() }

// Programs lists which well-known programs, such as python3 and git, are installed,
// and which Python packages, under names such as python3-pandas.
func (s *Sandbox) Programs() []string { return slices.Clone(s.programs) }

// Gone is closed when the sandbox has died or is being closed.
func (s *Sandbox) Gone() <-chan struct{} { return s.gone }

// Close destroys the sandbox with all that runs in it. Closing twice is harmless.
func (s *Sandbox) Close() error {
	_ = s.end(func() string { return "it was closed" })
	<-s.served
	return s.closeErr
}

// end destroys the sandbox and returns the first reason that was given for it.
func (s *Sandbox) end(reason func() string) error {
	s.ending.Do(func() {
		s.cause = fmt.Errorf("%w: %s", ErrGone, reason())
		close(s.gone)
		s.closeErr = s.process.Close()
		_ = s.session.Close()
	})
	return s.cause
}

// lost ends a sandbox whose channel has broken.
func (s *Sandbox) lost() error {
	return s.end(func() string {
		if cause := s.process.Cause(); cause != nil {
			return firstBytes(readable([]byte(cause.Error())), maxFaultSize)
		}
		return "it stopped or was removed"
	})
}

// violation ends a sandbox whose guest sent what no honest guest would.
func (s *Sandbox) violation(what string) error {
	return s.end(func() string { return "its guest sent " + what })
}
