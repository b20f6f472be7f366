package session

import (
	"errors"
	"testing"
)

func TestAnotherReplicaContinuesARunWithItsRoundsAndFiles(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		c, ctx := w.client(), t.Context()
		c.Run = "run_1"
		cut := c.ask(w.replica(), "q")
		cut.SetNote("plan", "go on")
		cut.bash("mkdir outputs; echo 1 | tee outputs/f")
		place := cut.Place()

		s := w.replica()
		heir := c.ask(s, "q")
		same(t, "the rounds", len(must(heir.Continue(ctx, place))), 1)
		same(t, "the first replica's next round", cut.SaveRound(ctx, roundOf("tool", "late")), ErrClaimLost)
		same(t, "the note and the file", heir.Note("plan")+heir.bash("cat outputs/f"), "go on1")
		same(t, "the files to link", len(heir.Outputs(ctx)), 1)
		heir.answer("a").ask(s, "more").wantHistory("q (tool) [1] (tool) [1] a more")

		check(must(s.Locate(ctx, place.Session)).Delete(ctx))
		if _, err := c.ask(s, "q").Continue(ctx, place); !errors.Is(err, ErrNotFound) {
			t.Errorf("with its session deleted, got %v", err)
		}
	})
}
