package sandbox_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"toolgate/internal/testenv"
	"toolgate/internal/testenv/sandboxenv"
	"toolgate/sandbox"
)

func owned(owner string, n int) sandbox.Claim {
	return sandbox.Claim{Session: fmt.Sprint(owner, n), Owner: owner}
}

func TestAFreePlaceGoesToTheOwnerWhoHasLeast(t *testing.T) {
	p := newTestPool(t, sandbox.Options{Max: 2, Queue: 4, QueueTimeout: time.Hour})
	p.acquire(owned("greedy", 0), true)
	second := p.acquire(owned("greedy", 1), true)
	for n := range 4 {
		p.queue(t.Context(), owned("greedy", 2+n))
	}
	p.refuse(owned("greedy", 9), "all 2 are in use")
	modest := p.queue(t.Context(), owned("modest", 0)) // though the queue is full
	p.Release(second)
	if err := <-modest; err != nil {
		t.Fatal(err)
	}
	p.await(sandbox.Stats{Busy: 2, Queued: 4})
}

func TestRoomIsMadeFromTheOwnerWhoHasMost(t *testing.T) {
	p := newTestPool(t, sandbox.Options{Max: 3})
	oldest := p.acquire(owned("modest", 0), true)
	p.Release(oldest)
	for n := range 4 {
		p.Release(p.acquire(owned("greedy", n), true))
	}
	if isGone(oldest) {
		t.Error("one owner's many sandboxes pushed out another's only one")
	}
}

func TestBusySandboxesAreRecalledDownToAFairShare(t *testing.T) {
	p := newTestPool(t, sandbox.Options{Max: 4, QueueTimeout: time.Hour})
	for n := range 4 {
		claim := owned("greedy", n)
		claim.Recall = func(_ context.Context, sb *sandbox.Sandbox) { p.Release(sb) }
		p.acquire(claim, true)
	}
	p.acquire(owned("modest", 0), true)
	p.acquire(owned("modest", 1), true)
	p.queue(t.Context(), owned("modest", 2))
	p.await(sandbox.Stats{Busy: 4, Queued: 1})
}

func TestACommandThatOutstaysARecallIsKilled(t *testing.T) {
	p := newTestPool(t, sandbox.Options{Max: 2, QueueTimeout: 12 * time.Second})
	for n := range 2 {
		claim := owned("greedy", n)
		claim.Recall = func(context.Context, *sandbox.Sandbox) {}
		sb := p.acquire(claim, true)
		go func() {
			defer p.Release(sb)
			_, _ = sb.Run(t.Context(), sandbox.Command{Script: "sleep 999", Timeout: time.Hour})
		}()
	}
	p.acquire(owned("modest", 0), true)
}

func TestHaltKillsProcessesAndPutsAway(t *testing.T) {
	p := newTestPool(t, sandbox.Options{})
	saved := make(chan string, 2)
	start := func(claim sandbox.Claim) *sandbox.Sandbox {
		claim.PutAway = func(context.Context, *sandbox.Sandbox) { saved <- claim.Session }
		sb := p.acquire(claim, true)
		sandboxenv.Run(t, sb, "trap '' TERM; setsid sleep 999 & echo $! > pid")
		return sb
	}
	alive := func(sb *sandbox.Sandbox) bool {
		out, _ := sb.Run(t.Context(), sandbox.Command{Script: "test -e /proc/$(cat pid) || echo dead"})
		return out.Text != "dead\n"
	}
	busy, idle, other := start(owned("paused", 0)), start(owned("paused", 1)), start(owned("other", 0))
	p.Release(idle)

	p.Halt(func(c sandbox.Claim) bool { return c.Owner == "paused" })
	testenv.Eventually(t, "the busy sandbox's process to die", func() bool { return !alive(busy) })
	first := <-saved
	p.Release(busy)
	if second := <-saved; first != "paused1" || second != "paused0" || !alive(other) {
		t.Errorf("put away %s and %s; the other owner's process lives: %v", first, second, alive(other))
	}
}

func TestDrainPutsAwayWhatIsIdle(t *testing.T) {
	p := newTestPool(t, sandbox.Options{})
	saved := false
	sb := p.acquire(sandbox.Claim{Session: "a", PutAway: func(ctx context.Context, sb *sandbox.Sandbox) {
		saved = sb.Stop(ctx, 0) == nil
	}}, true)
	p.Release(sb)
	p.Drain(t.Context())
	if !saved || !isGone(sb) {
		t.Errorf("saved: %v; gone: %v", saved, isGone(sb))
	}
}
