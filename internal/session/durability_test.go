package session

import (
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"toolgate/internal/store"
	"toolgate/internal/testenv"
	"toolgate/internal/testenv/sandboxenv"
	"toolgate/sandbox"
)

func (w *world) emptyBlobs() {
	for info, err := range w.blobs.List(w.Context(), "") {
		check(err)
		check(w.blobs.Delete(w.Context(), info.Name))
	}
}

func (w *world) storedBytes() (size int64) {
	for info, err := range w.blobs.List(w.Context(), "") {
		check(err)
		size += info.Size
	}
	return size
}

func (r request) prompt() string { return sketch(r.Thread().Splice(sameModel)) }

// lateWriter writes a file only once it is asked to stop.
const lateWriter = `(trap 'echo flushed > late; exit' TERM; touch /tmp/ready; while :; do sleep 0.01; done) >/dev/null 2>&1 & until test -e /tmp/ready; do :; done`

func TestBackgroundWorkIsSavedAtShutdown(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		s := w.replica()
		c, _ := w.client().turn(s, "q", lateWriter)
		check(s.Close())
		same(t, "the file", c.ask(w.replica(), "q2").bash("cat late"), "flushed")
	})
}

func TestARunThatWaitsForItsModelGivesItsSandboxToAnotherKey(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		s := w.replicaWith(sandbox.Options{Max: 2, QueueTimeout: time.Hour})
		greedy := []request{w.client().ask(s, "1"), w.client().ask(s, "2")}
		for _, r := range greedy {
			r.bash(lateWriter)
		}
		modest := w.client()
		modest.Key = "modest"
		modest.turn(s, "q", "true")

		var outputs []string
		for _, r := range greedy {
			outputs = append(outputs, fmt.Sprint(r.bash("ls"), r.TakeNotice() == sandboxReplaced))
			r.answer("a")
		}
		has(t, "false,latetrue latetrue,false", strings.Join(outputs, ","), true)
	})
}

func TestASessionThatLostItsBlobsSaysSoOnceAndGoesOn(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		for _, name := range []string{"", "named"} {
			c := w.client()
			c.Name = name
			c, id := c.turn(w.replica(), "q", "echo 1 > f")
			w.emptyBlobs()

			s := w.replica()
			must(must(s.Find(t.Context(), "k", "", id)).Transcript(t.Context()))
			r := c.ask(s, "q2")
			has(t, r.prompt(), historyLost, true)
			same(t, "files", r.bash("ls; echo 2 > g"), "")
			has(t, r.TakeNotice(), "starts empty", true)
			same(t, "notices", len(r.Notices()), 2)
			same(t, "tool calls", r.ToolCalls(), 2)

			r = r.answer("a2").ask(w.replica(), "q3")
			same(t, "files", r.bash("cat g"), "2")
			same(t, "notices", len(r.Notices())+len(r.told), 0)
			r.answer("a3")
			check(s.sweep(t.Context(), "k", r.claimed.Family, ""))
		}
	})
}

func TestADamagedRecordFreesItsName(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		c := w.client()
		c.Name = "n"
		check(w.store.Put(t.Context(), "k", recordName(namedSlot("", "n")), []byte(`{"v":2,"uid`), 0))
		same(t, "the output", c.ask(w.replica(), "q").bash("echo works"), "works")
	})
}

func TestTheModelIsToldOfARollbackForGood(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		s := w.replica()
		c, id := w.client().turn(s, "q", "echo 1 > edited")
		must(must(s.Find(t.Context(), "k", "", id)).Rollback(t.Context(), c.Caller, ""))

		chatty := c.ask(s, "no tool")
		has(t, chatty.prompt(), "rolled back the workspace", true)
		r := chatty.answer("a").ask(s, "tool")
		has(t, r.prompt(), "Changed: edited.", true)
		r.bash("true")
		same(t, "a second notice", r.TakeNotice(), "")
		later := r.answer("a").ask(s, "later").prompt()
		same(t, "notices in the history", strings.Count(later, "rolled back the workspace"), 1)
		same(t, "the end of the history", later[strings.LastIndex(later, "]"):], "] a later")
	})
}

func TestTheQuotaBoundsTheDisk(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		r := w.client().ask(w.replica(), "q")
		for range 12 {
			r.bash("head -c 300K /dev/urandom > f")
			same(t, "within the quota and a little", w.storedBytes() < 1<<20+50_000, true)
		}
		has(t, must(r.Rollback(t.Context(), "")), "Changed: f.", true)
	})
}

func TestAMountIsStoredOnceForItsKey(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		s, c, ctx := w.replica(), w.client(), t.Context()
		c.Workspace.Mount = sandboxenv.Folder(t)
		_, first := c.turn(s, "1", "head -c 500K /dev/urandom > large; echo first-only > secret; echo shared > small")
		check(os.Remove(filepath.Join(c.Workspace.Mount, "secret")))
		var later []string
		for i := range 3 {
			_, id := c.turn(s, fmt.Sprint(i), "ls")
			later = append(later, id)
		}
		same(t, "stored once", w.storedBytes() < 600_000, true)
		other := c
		other.Key = "other"
		_, others := other.turn(s, "q", "ls")
		same(t, "and once for the other key", w.storedBytes() > 1_000_000, true)
		check(must(s.Find(ctx, "other", "", others)).Delete(ctx))

		check(must(s.Find(ctx, "k", "", first)).Delete(ctx))
		has(t, w.stored(), "first-only", false)
		for _, id := range later {
			own := must(s.Find(ctx, "k", "", id))
			same(t, "the large file", len(readAll(must(own.OpenFile(ctx, "large")))), 500<<10)
		}
		w.pass(2 * testTTL)
		for _, id := range later {
			check(w.store.Delete(ctx, "k", recordName(id)))
		}
		check(s.collect(ctx))
		same(t, "bytes left", w.storedBytes(), 0)
	})
}

// fullStore takes none of the collector's writes while it is full.
type fullStore struct {
	store.Store
	full atomic.Bool
}

func (s *fullStore) Index(ctx context.Context, space, index, member string, score int64) error {
	if s.full.Load() {
		return store.ErrUnavailable
	}
	return s.Store.Index(ctx, space, index, member, score)
}

func (s *fullStore) Unindex(ctx context.Context, space, index string, members ...string) error {
	if s.full.Load() {
		return store.ErrUnavailable
	}
	return s.Store.Unindex(ctx, space, index, members...)
}

func TestExpiredSessionsAreCollectedWhenTheStoreTakesNoWrites(t *testing.T) {
	t.Parallel()
	w, ctx := newWorld(t, "sqlite"), t.Context()
	records := &fullStore{Store: w.store.Store}
	w.store.Store = records
	s := w.replica()
	for _, text := range []string{"expired-1", "expired-2", "alive"} {
		if _, id := w.client().turn(s, text, "echo "+text+" > f"); text != "alive" {
			check(w.store.Delete(ctx, "k", recordName(id)))
		}
	}
	w.pass(2 * testTTL)
	records.full.Store(true)
	same(t, "a failure is reported", s.collect(ctx) != nil, true)
	has(t, w.stored(), "expired", false)
	has(t, w.stored(), "alive\n", true)

	records.full.Store(false)
	check(s.collect(ctx))
	same(t, "families left", len(must(w.store.Range(ctx, "", dueIndex, math.MaxInt64, 0))), 1)
}

func TestAnUploadNeedsNoSandbox(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		s, c, ctx := w.replica(), w.client(), t.Context()
		c.Name = "n"
		for _, name := range []string{"dir/kept", "removed"} {
			must(s.PutFile(ctx, c.Caller, "n", name, strings.NewReader(name), int64(len(name))))
		}
		check(must(s.Find(ctx, "k", "", "n")).RemoveFile(ctx, c.Caller, "removed"))
		same(t, "the pool", s.opts.Pool.Stats(), sandbox.Stats{Max: 64})

		c, _ = c.turn(s, "q", "test $(cat dir/kept) = dir/kept -a ! -e removed; echo alive > /tmp/mark")
		must(s.PutFile(ctx, c.Caller, "n", "new", strings.NewReader("new"), 3))
		check(must(s.Find(ctx, "k", "", "n")).RemoveFile(ctx, c.Caller, "dir/kept"))
		same(t, "the live sandbox", c.ask(s, "q2").bash("cat /tmp/mark new; ls dir"), "alive new")
	})
}

func TestHaltEndsAnIdleSessionsProcesses(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "sqlite")
	s := w.replica()
	_, id := w.client().turn(s, "q", "sleep 999 &")
	w.client().turn(s, "other", "true")
	s.Halt(func(key, uid string) bool { return key == "k" && uid == id })
	testenv.Eventually(t, "one sandbox to go", func() bool { return s.opts.Pool.Stats() == sandbox.Stats{Idle: 1, Max: 64} })
}

func TestAnOldSessionIsFoundAmongThousands(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		s, ctx := w.replica(), t.Context()
		w.client().ask(s, "the needle").call("r").answer("a")
		for i := range 5500 {
			check(w.store.Index(ctx, "", recentIndex, member(fmt.Sprint("s_", i), "k"), time.Now().UnixMicro()+int64(i)))
		}
		page := must(s.List(ctx, Query{Search: "needle"}))
		same(t, "found, with no next page", fmt.Sprint(len(page.Data), page.Next), "1")
	})
}

func TestALongConversationKeepsItsPastWithinReach(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "sqlite")
	s, c := w.replica(), w.client()
	var early client
	for i := range 40 {
		r := c.ask(s, fmt.Sprint("q", i))
		if i == 0 {
			r.SetNote("plan", "unchanged since")
		}
		r.bash(fmt.Sprint("echo ", i, " | tee n"))
		if c = r.answer("a"); i == 3 {
			early = c
		}
	}
	same(t, "copies of the note, in a turn and in the transcript", strings.Count(w.stored(), "unchanged since"), 2)
	last := c.ask(s, "last")
	has(t, last.prompt(), "q0 (tool) [0] a q1", true)
	same(t, "the note", last.Note("plan"), "unchanged since")
	same(t, "the checkpoints", len(must(must(s.Find(t.Context(), "k", "", last.ID())).Checkpoints(t.Context()))), 41)

	fork := early.ask(s, "edited")
	same(t, "the fork's file", fork.bash("cat n"), "3")
	forked := fork.answer("a")
	check(must(s.Find(t.Context(), "k", "", last.ID())).Delete(t.Context()))
	again := forked.ask(w.replica(), "again")
	has(t, again.prompt(), "q0 (tool) [0] a q1", true)
	same(t, "the fork's note and file", again.Note("plan")+again.bash("cat n"), "unchanged since3")
}
