package session

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"toolgate/internal/chat"
	"toolgate/internal/history"
)

func TestChatWithoutToolsStoresNothing(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		s := w.replica()
		c := w.client().ask(s, "q1").answer("a1")
		same(t, "reads for a first message", w.store.reads.Load(), 0)
		r := c.with(chat.User("q2"), chat.Assistant("a2")).ask(s, "q3")
		r.AddCost(1)
		r.finish(calling("theirs"), &history.Open{Kind: history.Client, Assistant: calling("theirs")})
		same(t, "reads", w.store.reads.Load(), 1)
		same(t, "writes", w.store.writes.Load(), 0)
		same(t, "blobs", w.stored(), "")
	})
}

func TestHiddenRoundsComeBackWhereTheyWere(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		s := w.replica()
		first := w.client().ask(s, "q1").call("<one>").call("two")
		first.AddCost(0.5)
		first.SetNote("todo", "all")
		first.MarkOutside()
		c := first.answer("a1").ask(s, "q2").answer("a2").ask(s, "q3").call("three").answer("a3")

		// Clients trim answers, and send them back as parts.
		c.Messages[1] = chat.Assistant("").WithParts([]chat.Part{chat.TextPart(" a1\n")})
		r := c.ask(s, "q4")
		r.wantHistory("q1 (tool) [<one>] (tool) [two]  a1\n q2 a2 q3 (tool) [three] a3 q4")
		same(t, "a result's bytes", string(r.Thread().Splice(sameModel)[2].Raw), string(chat.ToolResult("tool", "<one>").Raw))
		same(t, "session", r.ID(), first.ID())
		same(t, "totals", r.Totals(), Totals{3, 3, 0.5})
		same(t, "note", r.Note("todo"), "all")
		same(t, "outside", r.Outside(), true)
		same(t, "renewed: two turns and their session", len(w.store.touched), 3)

		for _, view := range []history.View{{Upstream: "other", Model: "m", Tools: true}, {Upstream: "u", Model: "other", Tools: true}, {Upstream: "u", Model: "m"}} {
			items := r.Thread().Splice(view)
			has(t, sketch(items), "three", true)
			if slices.ContainsFunc(items, func(i history.Item) bool { return i.Role == "tool" || i.HasCalls() }) {
				t.Errorf("%+v got calls: %s", view, sketch(items))
			}
		}
	})
}

func TestNobodyElseFindsAConversation(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		s := w.replica()
		for _, name := range []string{"", "chat"} {
			c := w.client()
			c.Name, c.User = name, "ann"
			c = c.ask(s, "q").call("secret").answer("a")
			for _, who := range []Caller{{Key: "k2", User: "ann"}, {Key: "k", User: "bob"}, {Key: "k"}, {Key: "ka", User: "nn"}} {
				c.Caller = who
				c.ask(s, "more").wantHistory("q a more")
			}
		}
	})
}

func TestLookAlikeConversationsAreNeverMixed(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		s := w.replica()
		one, two := w.client().ask(s, "q"), w.client().ask(s, "q")
		one.bash("echo one | tee -a f")
		same(t, "the second's file", two.bash("echo two >> f; cat f"), "two")
		one.answer("done")
		c := two.answer("done")

		one, two = c.ask(s, "more"), c.ask(s, "more")
		for _, r := range []request{one, two} {
			r.wantHistory("q (tool) [two] done more")
			same(t, "files", r.bash("cat f; echo again >> f"), "two")
		}
		same(t, "one session for both", one.ID() == two.ID(), false)
	})
}

func TestNamedTurnsAreMatchedByTheirAnswers(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		s, c := w.replica(), w.client()
		c.Name = "chat"
		first := c.ask(s, "q1").call("one").answer("ok")
		first.ask(s, "q2").call("two").answer("ok")

		c.with(chat.System("summary"), chat.Assistant("ok")).ask(s, "q3").wantHistory("summary (tool) [two] ok q3")
		regenerate := first.ask(s, "q2")
		regenerate.wantHistory("q1 (tool) [one] ok q2")
		same(t, "id", regenerate.call("three").ID(), "chat")
		same(t, "calls", regenerate.ToolCalls(), 3)
	})
}

func TestAnAnswersIDServesAsAName(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "sqlite")
	s := w.replica()
	c, id := w.client().turn(s, "q", "echo 1 > f")
	c.Name, c.Messages = id, c.Messages[1:]
	r := c.ask(s, "more")
	r.wantHistory("(tool) [] re:q more")
	same(t, "files", r.bash("cat f"), "1")
	same(t, "session", r.UID(), id)
}

func TestAMixedRoundIsRejoined(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		s := w.replica()
		open := &history.Open{Kind: history.Client, Upstream: "u", Model: "m", Assistant: calling("x", "ours", "y"), Results: []*string{nil, new("mine")}}
		c := w.client().ask(s, "q").finish(calling("x", "y"), open)

		r := c.with(chat.ToolResult("y", "Y"), chat.ToolResult("x", "X")).send(s)
		r.wantHistory("q (x)(ours)(y) X [mine] Y")
		flat := sketch(r.Thread().Splice(history.View{}))
		has(t, flat, "mine", true)
		same(t, "the client's half is as it sent it", strings.HasSuffix(flat, " (x)(y) Y X"), true)
		r.call("more").answer("a").ask(s, "q2").wantHistory("q (x)(ours)(y) X [mine] Y (tool) [more] a q2")

		c.with(chat.ToolResult("x", "X")).send(s).wantHistory("q (ours) [mine] (x)(y) X")
	})
}

func TestAnApprovalWaitsAndIsSpentOnce(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		s := w.replica()
		open := &history.Open{Kind: history.Approval, Upstream: "u", Model: "m", Assistant: calling("ls", "rm"), Results: []*string{new("files")}, Index: 1, Code: "C1"}
		asked := w.client().ask(s, "q").finish(chat.Assistant("sure?"), open)

		r := asked.ask(s, "approve")
		waiting, reply := r.Thread().Waiting()
		same(t, "waiting", fmt.Sprint(waiting.Index, waiting.Code, *waiting.Results[0], reply.Text()), "1C1filesapprove")
		r.wantHistory("q")
		has(t, sketch(r.Thread().Splice(history.View{})), "sure? approve", true)
		same(t, "a wrong code", must(r.Spend(r.ctx, "C2")), false)
		same(t, "the first use", must(r.Spend(r.ctx, "C1")), true)
		check(r.SaveRound(r.ctx, roundOf("rm", "gone")))
		r.answer("a").ask(s, "q2").wantHistory("q (rm) [gone] a q2")

		again := asked.ask(s, "approve")
		same(t, "a second use, in a fork", must(again.Spend(r.ctx, "C1")), false)
		open.Code = "C3"
		r = again.finish(chat.Assistant("still sure?"), open).ask(s, "approve")
		r.wantHistory("q")
		same(t, "the new code", must(r.Spend(r.ctx, "C3")), true)

		passed := asked.with(chat.User("what?"), chat.Assistant("nothing")).ask(s, "approve")
		if waiting, _ := passed.Thread().Waiting(); waiting != nil {
			t.Error("a question that the conversation has passed still waits")
		}
		passed.wantHistory("q (ls)(rm) [files] [This call was not run: the conversation went on without it.] sure? what? nothing approve")
	})
}

func TestHistoryTokensKeepsTheNewest(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		s, c := w.replica(), w.client()
		c.HistoryTokens = 1000
		for i := range 10 {
			c = c.ask(s, fmt.Sprint("q", i)).call(fmt.Sprint("result", i, strings.Repeat(".", 900))).answer("a")
		}
		told := sketch(c.ask(s, "last").Thread().Splice(sameModel))
		has(t, told, "q0 a q1 a", true)
		has(t, told, "result6", false)
		has(t, told, "result8", true)

		c = c.ask(s, "long").call("early" + strings.Repeat(".", 3000)).call("late" + strings.Repeat(".", 3000)).answer("a")
		told = sketch(c.ask(s, "last").Thread().Splice(sameModel))
		has(t, told, "early", false)
		has(t, told, "late", true)
	})
}

func longConversation(w *world, s *Sessions) client {
	c := w.client()
	for i := range 200 {
		c = c.ask(s, fmt.Sprint("question ", i)).call(fmt.Sprint("result ", i)).answer(fmt.Sprint("answer ", i))
	}
	return c.with(chat.User("more"))
}

func TestAHistoryIsRestoredInFewReads(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "sqlite")
	s, c := w.replica(), w.client()
	for i := range 34 {
		c = c.ask(s, fmt.Sprint("q", i)).call("r").answer("a")
	}
	stores, blobs := w.store.reads.Load(), w.blobs.reads.Load()
	same(t, "messages", len(c.ask(s, "more").Thread().Splice(sameModel)), 137)
	same(t, "at most three store reads", w.store.reads.Load()-stores <= 3, true) // the third renews, now and then
	same(t, "blob reads, for two blobs of 16 turns and two of one", w.blobs.reads.Load()-blobs, 4)
}

// BenchmarkResume restores a history of 200 turns that each used a tool.
func BenchmarkResume(b *testing.B) {
	for _, kind := range slices.Sorted(maps.Keys(stores)) {
		b.Run(kind, func(b *testing.B) {
			w := newWorld(b, kind)
			s := w.replica()
			c := longConversation(w, s)
			stores, blobs := w.store.reads.Load(), w.blobs.reads.Load()
			for b.Loop() {
				same(b, "messages", len(must(s.Begin(b.Context(), c.Request)).Thread().Splice(sameModel)), 801)
			}
			b.ReportMetric(float64(w.store.reads.Load()-stores)/float64(b.N), "store-reads/op")
			b.ReportMetric(float64(w.blobs.reads.Load()-blobs)/float64(b.N), "blob-reads/op")
		})
	}
}
