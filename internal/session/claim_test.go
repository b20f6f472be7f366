package session

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"toolgate/internal/chat"
	"toolgate/internal/history"
	"toolgate/internal/store"
	"toolgate/internal/testenv"
	"toolgate/internal/testenv/sandboxenv"
	"toolgate/sandbox"
)

func TestTheHeadKeepsItsSandboxAndOthersFork(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		s := w.replica()
		first, id := w.client().turn(s, "q1", "echo 1 > f; export V=live")

		head := first.ask(s, "q2")
		same(t, "the head", head.bash("cat f; echo $V; echo 2 > f"), "1 live")
		same(t, "its session", head.ID(), id)
		same(t, "its notice", head.TakeNotice(), "")
		second := head.answer("a2")

		regenerate := first.ask(s, "q2")
		same(t, "a regenerate", regenerate.bash("cat f; echo $V; echo 3 > f"), "1")
		same(t, "its notice", regenerate.TakeNotice(), sandboxReplaced)
		same(t, "its calls", regenerate.ToolCalls(), 2)
		regenerate.answer("another")
		same(t, "its parent", must(s.Find(t.Context(), "k", "", regenerate.ID())).ForkedFrom, id)

		cancelled := second.ask(s, "q3")
		same(t, "the first branch", cancelled.bash("cat f; echo $V; rm f"), "2 live")
		cancelled.Close("aborted")
		same(t, "after a cancelled turn", second.ask(s, "q3").bash("cat f"), "2")
		spoiled := must(s.Find(t.Context(), "k", "", id))
		same(t, "calls of the cancelled turn", spoiled.ToolCalls, 3)
		same(t, "unfinished", spoiled.Unfinished, true)
		same(t, "its start", spoiled.StartCheckpoint, "c2")
	})
}

func TestAStaleSandboxIsNeverTrusted(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		a, b := w.replica(), w.replica()
		c, id := w.client().turn(a, "q1", "echo 1 > f; export V=stale")
		c, _ = c.turn(b, "q2", "echo 2 >> f")
		r := c.ask(a, "q3")
		same(t, "back on the first replica", r.bash("cat f; echo $V"), "1 2")
		same(t, "notice", r.TakeNotice(), sandboxReplaced)
		same(t, "session", r.ID(), id)
	})
}

func TestASandboxThatIsAheadOfTheStoreIsNotTrusted(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		s := w.replica()
		c, id := w.client().turn(s, "q1", "echo 1 > f")
		beforeFailover := must(s.record(t.Context(), "k", id)).raw
		c.turn(s, "lost", "echo 2 > f")
		check(w.store.Put(t.Context(), "k", recordName(id), beforeFailover, 0))
		same(t, "files", c.ask(s, "q2").bash("cat f"), "1")
	})
}

func TestANamedSessionIsWaitedFor(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		s, hasty, c := w.replica(), w.replica(), w.client()
		c.Name, hasty.patience = "chat", 0
		first, second := c.ask(s, "q1"), c.ask(s, "q2")
		first.bash("export V=live")
		same(t, "while it is claimed", c.ask(hasty, "q").Claim(t.Context()), ErrBusy)

		claimed := make(chan error)
		go func() { claimed <- second.Claim(t.Context()) }()
		first.answer("a1")
		check(<-claimed)
		same(t, "the sandbox", second.bash("echo $V"), "live")
		same(t, "calls", second.ToolCalls(), 2)
		second.answer("a2")
		c.with(chat.Assistant("a1"), chat.Assistant("a2")).send(s).wantHistory("(tool) [] a1 (tool) [live] a2")
	})
}

func TestARequestThatLostItsClaimCannotWrite(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		s, c := w.replica(), w.client()
		c.Name = "chat"
		c, _ = c.turn(s, "q1", "echo 1 > f")
		stalled := c.ask(s, "q2")
		stalled.run("echo stalled > f")
		stalled.live.lease.timer.Stop()
		w.pass(leaseTime + time.Second)

		heir := c.ask(s, "q3")
		same(t, "the heir's files", heir.bash("cat f; echo 2 > f"), "1")
		if _, err := stalled.Checkpoint(t.Context()); err == nil {
			t.Error("it took a checkpoint")
		}
		same(t, "saving a round", stalled.SaveRound(t.Context(), roundOf("tool", "zombie")), ErrClaimLost)
		same(t, "finishing", stalled.Finish(t.Context(), chat.Assistant("zombie"), nil), ErrClaimLost)
		stalled.Close("")
		same(t, "the heir goes on", heir.bash("cat f"), "2")
		heir.answer("a")
		has(t, w.stored(), "zombie", false)
	})
}

func TestRenewalKeepsAClaimEvenIfAReplyIsLost(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		s, c := w.replica(), w.client()
		c.Name, s.patience = "chat", 0
		r := c.ask(s, "q").call("one")
		for range 3 {
			w.pass(leaseTime / 2)
			w.store.loseReply.Store(true)
			r.live.lease.renew()
			r.live.lease.renew()
		}
		same(t, "another's claim", c.ask(s, "q").Claim(t.Context()), ErrBusy)
		r.call("two").answer("a")
	})
}

func TestADeadSandboxIsReplaced(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		r := w.client().ask(w.replica(), "q")
		r.bash("echo 1 > f")
		r.run("echo 2 > f")
		check(must(r.Sandbox(t.Context())).Close())
		if _, err := r.Checkpoint(t.Context()); !errors.Is(err, ErrNotSaved) {
			t.Errorf("got %v, want ErrNotSaved", err)
		}
		same(t, "files", r.bash("cat f"), "1")
		same(t, "notice", r.TakeNotice(), sandboxReplaced)
		same(t, "second notice", r.TakeNotice(), "")
	})
}

func TestACheckpointThatFailedDoesNotSucceedWhenItIsTriedAgain(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		r := w.client().ask(w.replica(), "q")
		r.run("echo 1 > f")
		w.store.down.Store(true)
		_, first := r.Checkpoint(t.Context())
		w.store.down.Store(false)
		if _, second := r.Checkpoint(t.Context()); !errors.Is(first, store.ErrUnavailable) || !errors.Is(second, ErrNotSaved) {
			t.Errorf("got %v, and then %v", first, second)
		}
	})
}

func TestPuttingAwaySavesBackgroundWork(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		s := w.replicaWith(sandbox.Options{Max: 1})
		r := w.client().ask(s, "q")
		r.bash("echo 1 > f")
		sb := must(r.Sandbox(t.Context()))
		c := r.answer("a")
		check(sb.WriteFile(t.Context(), sandbox.Path{Name: "late"}, strings.NewReader("2"), 1))
		w.client().turn(s, "needs the only place", "true")

		for _, who := range []string{"the next turn", "its regenerate"} {
			next := c.ask(s, "more")
			same(t, who, next.bash("cat f late"), "1 2")
			same(t, "notice", next.TakeNotice(), sandboxReplaced)
			next.answer(who)
		}
	})
}

func TestOverTheQuotaTheModelIsToldAndCanRollBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "sqlite")
	r := w.client().ask(w.replica(), "q")
	r.bash("echo 1 > f")
	r.run("echo 2 > f; head -c 2000000 /dev/urandom > big")
	must(r.Checkpoint(t.Context()))
	has(t, r.TakeNotice(), "big (the workspace is over sessions.quota)", true)
	has(t, strings.Join(r.Notices(), " "), "not saved", true)
	must(r.Rollback(t.Context(), ""))
	same(t, "files", r.bash("ls; cat f"), "f 1")
}

func TestAMountHasOneWriterAndIsNeverForked(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		s, c := w.replica(), w.client()
		c.Workspace.Mount, s.patience = sandboxenv.Folder(t), 0
		first, _ := c.turn(s, "q1", "echo 1 | tee ours theirs")

		r := first.ask(s, "q2")
		r.bash("echo 2 | tee ours theirs")
		other := c
		other.Key = "other"
		same(t, "a second writer", other.ask(s, "q").Claim(t.Context()), ErrBusy)
		other.Workspace.ReadOnly = true
		same(t, "a reader", other.ask(s, "q").bash("cat ours"), "2")

		check(os.WriteFile(filepath.Join(c.Workspace.Mount, "theirs"), []byte("3\n"), 0o644))
		has(t, must(r.Rollback(t.Context(), "")), "changed them since: theirs.", true)
		same(t, "after the rollback", r.bash("cat ours theirs; echo 4 > ours"), "1 3")
		r.answer("a2")
		same(t, "a regenerate", first.ask(s, "q2").bash("cat ours theirs"), "4 3")
	})
}

func TestNewerFormatsAreRefused(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		s := w.replica()
		r := w.client().ask(s, "q").call("one")
		c := r.answer("a").with(chat.User("more"))
		rec := must(s.record(t.Context(), "k", r.UID()))
		newer := []byte(`{"v":3}`)
		for _, spoil := range []func() error{
			func() error { return s.putBlob(t.Context(), rec.blobName("turns", rec.Head), state{V: 3}) },
			func() error { return w.store.Put(t.Context(), "k", recordName(rec.UID), newer, 0) },
			func() error {
				return w.store.Put(t.Context(), "k", pointerName(history.NewThread("k", "", c.Messages).Fingerprints()[0]), newer, 0)
			},
		} {
			check(spoil())
			if _, err := s.Begin(t.Context(), c.Request); !errors.Is(err, store.ErrNewerFormat) {
				t.Errorf("got %v", err)
			}
		}
	})
}

func TestAnIdleSessionExpiresAndIsCollected(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		o := w.replica().opts
		o.TTL = 50 * time.Millisecond
		s := must(New(t.Context(), o))
		defer s.Close()
		s.stop() // a sweep that began within the turn could outlast so short a life
		c, _ := w.client().turn(s, "q", "echo 1 > f")
		defer must(New(t.Context(), o)).Close()
		testenv.Eventually(t, "the session to go", func() bool { return len(w.store.left(t.Context())) == 0 })
		same(t, "blobs", w.stored(), "")
		c.ask(s, "more").wantHistory("q re:q more")
	})
}

// BenchmarkRound is what sessions add to a round that changes a file in a small workspace.
func BenchmarkRound(b *testing.B) {
	for kind := range stores {
		b.Run(kind, func(b *testing.B) {
			w := newWorld(b, kind)
			r := w.client().ask(w.replica(), "q")
			r.bash("for i in $(seq 20); do echo $i > $i; done")
			for b.Loop() {
				b.StopTimer()
				r.run("echo x >> 1")
				b.StartTimer()
				must(r.Checkpoint(b.Context()))
				r.call("done")
			}
		})
	}
}
