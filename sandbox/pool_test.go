package sandbox_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"toolgate/internal/testenv"
	"toolgate/internal/testenv/sandboxenv"
	"toolgate/sandbox"
)

// faulty is a real back end that a test can break, and whose guests it can kill.
type faulty struct {
	sandbox.Backend
	broken  atomic.Bool
	refused atomic.Int32
	started sync.Map // of sandbox.Process, by ID
}

func (f *faulty) Start(ctx context.Context, spec sandbox.Spec) (sandbox.Process, error) {
	if f.broken.Load() {
		f.refused.Add(1)
		return nil, errors.New("out of order")
	}
	process, err := f.Backend.Start(ctx, spec)
	if err == nil {
		f.started.Store(process.ID(), process)
	}
	return process, err
}

func (f *faulty) killAll() {
	for _, process := range f.started.Range {
		process.(sandbox.Process).Close()
	}
}

type testPool struct {
	*sandbox.Pool
	backend *faulty
	t       *testing.T
}

func newTestPool(t *testing.T, options sandbox.Options) testPool {
	t.Parallel()
	backend := &faulty{Backend: sandboxenv.Native(t, sandboxenv.Limits)}
	return testPool{sandboxenv.PoolOn(t, backend, options), backend, t}
}

func (p testPool) acquire(claim sandbox.Claim, wantFresh bool) *sandbox.Sandbox {
	p.t.Helper()
	sb, fresh, err := p.Acquire(p.t.Context(), claim)
	if err != nil || fresh != wantFresh {
		p.t.Fatalf("session %s: fresh is %v, want %v; error: %v", claim.Session, fresh, wantFresh, err)
	}
	return sb
}

func (p testPool) refuse(claim sandbox.Claim, why string) {
	p.t.Helper()
	_, _, err := p.Acquire(p.t.Context(), claim)
	if !errors.Is(err, sandbox.ErrUnavailable) || !strings.Contains(err.Error(), why) {
		p.t.Fatalf("session %s: got %v, want ErrUnavailable saying %q", claim.Session, err, why)
	}
}

// queue acquires in the background, once the caller is seen to wait.
func (p testPool) queue(ctx context.Context, claim sandbox.Claim) <-chan error {
	before, result := p.Stats().Queued, make(chan error, 1)
	go func() {
		_, _, err := p.Acquire(ctx, claim)
		result <- err
	}()
	testenv.Eventually(p.t, "a caller to queue", func() bool { return p.Stats().Queued > before })
	return result
}

func (p testPool) await(want sandbox.Stats) {
	p.t.Helper()
	want.Max = p.Stats().Max
	testenv.Eventually(p.t, fmt.Sprintf("the pool to be %+v", want), func() bool { return p.Stats() == want })
}

func session(name string) sandbox.Claim { return sandbox.Claim{Session: name} }

func isGone(sb *sandbox.Sandbox) bool {
	select {
	case <-sb.Gone():
		return true
	default:
		return false
	}
}

func TestPoolRefillsWhatItLends(t *testing.T) {
	p := newTestPool(t, sandbox.Options{Size: 2})
	p.await(sandbox.Stats{Warm: 2})
	if !p.acquire(session("a"), true).Warm() {
		t.Error("got a cold sandbox from a full pool")
	}
	p.await(sandbox.Stats{Warm: 2, Busy: 1})
}

func TestPoolKeepsOneSandboxForEachSession(t *testing.T) {
	p := newTestPool(t, sandbox.Options{})
	first := p.acquire(session("a"), true)
	if first.Warm() || p.acquire(session("a"), false) != first {
		t.Error("want one cold sandbox, twice")
	}
	p.Release(first)
	p.await(sandbox.Stats{Busy: 1})
	p.Release(first)
	p.await(sandbox.Stats{Idle: 1})
	if p.acquire(session("b"), true) == first {
		t.Error("a used sandbox went to another session")
	}
}

func TestPoolStartsOneSandboxForRacingCallers(t *testing.T) {
	p := newTestPool(t, sandbox.Options{})
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			if _, _, err := p.Acquire(t.Context(), session("a")); err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
	p.await(sandbox.Stats{Busy: 1})
}

func TestFullPoolPutsAwayTheLongestIdle(t *testing.T) {
	p := newTestPool(t, sandbox.Options{Max: 2})
	saved := make(chan error, 1)
	older := p.acquire(sandbox.Claim{Session: "older", PutAway: func(ctx context.Context, sb *sandbox.Sandbox) {
		_, err := sb.Run(ctx, sandbox.Command{Script: ":"})
		saved <- err
	}}, true)
	newer := p.acquire(session("newer"), true)
	p.Release(older)
	p.Release(newer)

	p.acquire(session("third"), true)
	if err := <-saved; err != nil || !isGone(older) || isGone(newer) {
		t.Errorf("saving gave %v; older gone: %v; newer gone: %v", err, isGone(older), isGone(newer))
	}
}

func TestSessionWaitsUntilItsIdleSandboxIsPutAway(t *testing.T) {
	p := newTestPool(t, sandbox.Options{IdleTimeout: time.Millisecond})
	finish := make(chan struct{})
	first := p.acquire(sandbox.Claim{Session: "a", PutAway: func(context.Context, *sandbox.Sandbox) { <-finish }}, true)
	p.Release(first)
	p.await(sandbox.Stats{Stopping: 1})

	second := p.queue(t.Context(), session("a"))
	close(finish)
	if err := <-second; err != nil || !isGone(first) {
		t.Errorf("got %v; the first sandbox is gone: %v", err, isGone(first))
	}
}

func TestQueueIsBounded(t *testing.T) {
	p := newTestPool(t, sandbox.Options{Max: 1, Queue: 2, QueueTimeout: time.Hour})
	held := p.acquire(session("a"), true)
	ctx, leave := context.WithCancel(t.Context())
	patient, impatient := p.queue(t.Context(), session("b")), p.queue(ctx, session("c"))
	p.refuse(session("d"), "all 1 are in use")

	leave()
	if err := <-impatient; !errors.Is(err, context.Canceled) {
		t.Errorf("a caller who left got %v", err)
	}
	p.Release(held)
	if err := <-patient; err != nil {
		t.Errorf("a caller who waited got %v", err)
	}
}

func TestOwnerIsHeldToItsShare(t *testing.T) {
	p := newTestPool(t, sandbox.Options{QueueTimeout: time.Millisecond})
	p.acquire(sandbox.Claim{Session: "a", Owner: "x", Share: 1}, true)
	p.refuse(sandbox.Claim{Session: "b", Owner: "x", Share: 1}, "share of 1")
	p.acquire(sandbox.Claim{Session: "c", Owner: "y", Share: 1}, true)
}

func TestOwnerAtItsShareGivesUpItsOwnIdleSandbox(t *testing.T) {
	p := newTestPool(t, sandbox.Options{})
	others := p.acquire(sandbox.Claim{Session: "a", Owner: "y"}, true)
	own := p.acquire(sandbox.Claim{Session: "b", Owner: "x", Share: 1}, true)
	p.Release(others)
	p.Release(own)
	p.acquire(sandbox.Claim{Session: "c", Owner: "x", Share: 1}, true)
	if !isGone(own) || isGone(others) {
		t.Errorf("own gone: %v; the other's gone: %v", isGone(own), isGone(others))
	}
}

func TestMountTakesTheRoomOfAWarmSandbox(t *testing.T) {
	p := newTestPool(t, sandbox.Options{Size: 1, Max: 1})
	p.await(sandbox.Stats{Warm: 1})
	claim := sandbox.Claim{Session: "a", Mount: sandboxenv.Folder(t)}
	writable := p.acquire(claim, true)
	if writable.Warm() {
		t.Error("a warm sandbox cannot have the mount")
	}
	p.Release(writable)
	claim.ReadOnly = true
	p.acquire(claim, true)
}

func TestPoolReplacesDeadSandboxes(t *testing.T) {
	p := newTestPool(t, sandbox.Options{Size: 1})
	dead := p.acquire(session("a"), true)
	p.await(sandbox.Stats{Warm: 1, Busy: 1})
	p.backend.broken.Store(true)
	p.backend.killAll()
	p.await(sandbox.Stats{})
	p.Release(dead)
	p.refuse(session("a"), "out of order")

	testenv.Eventually(t, "a refill to fail", func() bool { return p.backend.refused.Load() > 1 })
	p.backend.broken.Store(false)
	p.await(sandbox.Stats{Warm: 1})
	p.acquire(session("a"), true)
}

func TestDiscardSkipsPuttingAway(t *testing.T) {
	p := newTestPool(t, sandbox.Options{})
	first := p.acquire(sandbox.Claim{Session: "a", PutAway: func(context.Context, *sandbox.Sandbox) { t.Error("put away") }}, true)
	p.Discard("a")
	p.acquire(session("a"), true)
	p.Release(first)
	p.await(sandbox.Stats{Busy: 1})
}

func TestClosingThePoolEndsSandboxesAndWaiters(t *testing.T) {
	p := newTestPool(t, sandbox.Options{Max: 1, QueueTimeout: time.Hour})
	held := p.acquire(session("a"), true)
	waiter := p.queue(t.Context(), session("b"))
	if err := p.Close(); err != nil {
		t.Fatal(err)
	}
	if err := <-waiter; !errors.Is(err, sandbox.ErrUnavailable) || !isGone(held) {
		t.Errorf("the waiter got %v; the sandbox is gone: %v", err, isGone(held))
	}
}
