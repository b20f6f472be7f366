package session

import (
	"testing"

	"toolgate/internal/chat"
	"toolgate/internal/testenv/sandboxenv"
)

func TestARunThatIsContinuedDoesNotWaitForItsOwnMount(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		c := Caller{Key: "k"}
		c.Workspace.Mount = sandboxenv.Folder(t)
		s := w.replica()
		s.patience = 0
		begin := func(run string) *Turn {
			turn := must(s.Begin(t.Context(), Request{Caller: c, Run: run, Messages: []chat.Message{chat.User("q")}}))
			t.Cleanup(func() { turn.Close("") })
			return turn
		}
		stalled := begin("run_1")
		check(stalled.Claim(t.Context()))
		same(t, "another run", begin("run_").Claim(t.Context()), ErrBusy)

		_, err := begin("run_1").Continue(t.Context(), stalled.Place())
		same(t, "the same run", err, nil)
		stalled.Close("")
		same(t, "once the stalled one has let go", begin("run_2").Claim(t.Context()), ErrBusy)
	})
}
