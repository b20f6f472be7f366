package tooltest

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"toolgate/internal/testenv"
	"toolgate/internal/testenv/sandboxenv"
	"toolgate/internal/workspace"
	"toolgate/sandbox"
)

// Session is a tool.Session that lives in memory, and keeps no checkpoints.
type Session struct {
	t       *testing.T
	pool    *sandbox.Pool
	notes   sync.Map
	outside atomic.Bool
	calls   atomic.Int64

	mu     sync.Mutex
	sb     *sandbox.Sandbox
	notice string
}

// NeedSandbox gives the session a native sandbox that has the named programs, or skips the test.
func (r *Rig) NeedSandbox(programs ...string) *Rig {
	r.t.Helper()
	r.Session.pool = sandboxenv.Pool(r.t, sandbox.Options{})
	for _, program := range programs {
		if !slices.Contains(r.Session.pool.Programs(), program) {
			testenv.Missing(r.t, "this test needs %s in the sandbox", program)
		}
	}
	return r
}

// NeedPackages gives the session a native sandbox with the usual Python packages, or skips the test.
func (r *Rig) NeedPackages() *Rig {
	r.t.Helper()
	r.Session.pool = sandboxenv.PoolOn(r.t, sandboxenv.WithPackages(r.t), sandbox.Options{})
	return r
}

// Shell runs a script that must succeed, past the gate, and returns its trimmed output.
func (r *Rig) Shell(script string) string {
	r.t.Helper()
	sb, err := r.Session.Sandbox(r.t.Context())
	if err != nil {
		r.t.Fatal(err)
	}
	return sandboxenv.Run(r.t, sb, script)
}

// Sandbox starts one on first use, and an empty one after that has died.
func (s *Session) Sandbox(ctx context.Context) (*sandbox.Sandbox, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pool == nil {
		return nil, sandbox.ErrUnavailable
	}
	if s.sb != nil {
		select {
		case <-s.sb.Gone():
			s.pool.Release(s.sb)
			s.notice = "This is a new sandbox."
		default:
			return s.sb, nil
		}
	}
	var err error
	s.sb, _, err = s.pool.Acquire(ctx, sandbox.Claim{Session: s.t.Name()})
	return s.sb, err
}

// TakeNotice tells of a new sandbox, once.
func (s *Session) TakeNotice() (notice string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	notice, s.notice = s.notice, ""
	return notice
}

// Rollback always fails.
func (s *Session) Rollback(context.Context, string) (string, error) {
	return "", workspace.ErrNoCheckpoint
}

func (s *Session) Note(name string) string {
	value, _ := s.notes.Load(name)
	text, _ := value.(string)
	return text
}

func (s *Session) SetNote(name, text string) { s.notes.Store(name, text) }
func (s *Session) Outside() bool             { return s.outside.Load() }
func (s *Session) MarkOutside()              { s.outside.Store(true) }
func (s *Session) ToolCalls() int            { return int(s.calls.Load()) }
func (s *Session) CountCall()                { s.calls.Add(1) }
