package history

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"toolgate/internal/chat"
	"toolgate/trim"
)

func roundOf(result string) Round {
	call := chat.Assistant("").WithCalls([]chat.Call{{ID: "c", Name: "tool", Arguments: "{}"}})
	return Round{Upstream: "u", Model: "m", Messages: []chat.Message{call, chat.ToolResult("c", result)}}
}

func TestAHiddenRoundComesBackOnlyToItsOwnConversationAndModel(t *testing.T) {
	question, answer := chat.User("question"), chat.Assistant("answer")
	turn := NewThread("key", "ann", []chat.Message{question}).Next("t", []Round{roundOf("hidden")}, nil, answer)
	same := View{Upstream: "u", Model: "m", Tools: true}
	for name, c := range map[string]struct {
		user, first   string
		view          View
		shown, asTool bool
	}{
		"the same":           {"ann", "question", same, true, true},
		"another model":      {"ann", "question", View{Upstream: "u", Model: "n", Tools: true}, true, false},
		"no tools":           {"ann", "question", View{Upstream: "u", Model: "m"}, true, false},
		"another end user":   {"bob", "question", same, false, false},
		"an edited question": {"ann", "edited", same, false, false},
	} {
		thread := NewThread("key", c.user, []chat.Message{chat.User(c.first), answer, chat.User("more")})
		thread.Place([]Turn{turn}, false)
		items := thread.Splice(c.view)
		at := slices.IndexFunc(items, func(item Item) bool { return strings.Contains(item.Text(), "hidden") })
		if shown := at >= 0; shown != c.shown || shown && (!items[at].Hidden || (items[at].Role == "tool") != c.asTool) {
			t.Errorf("%s: the result is item %d of %d", name, at, len(items))
		}
	}
}

func TestFitKeepsTheNewestAndLeavesItsInputAlone(t *testing.T) {
	round := roundOf(strings.Repeat("x", 4000))
	perRound := trim.Estimate(round.Size(), 0) + 1
	turns := []Turn{{ID: "a", Rounds: []Round{round}}, {ID: "b", Rounds: []Round{round}}, {ID: "c", Rounds: []Round{round, round}}}
	for room, want := range map[int]string{4: "a1b1c2", 3: "c2", 1: "c1", 0: "c0"} {
		var got string
		for _, kept := range Fit(turns, room*perRound) {
			got += fmt.Sprint(kept.ID, len(kept.Rounds))
		}
		if got != want || len(turns[2].Rounds) != 2 {
			t.Errorf("with room for %d rounds: got %s, want %s", room, got, want)
		}
	}
}
