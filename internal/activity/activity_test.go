package activity

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"toolgate/budgets"
	"toolgate/internal/event"
	"toolgate/internal/secret"
	"toolgate/internal/store/storetest"
)

const aSecret = "sk-0123456789abcdef"

// twoReplicas runs a test with one board to tell and another to read.
func twoReplicas(t *testing.T, test func(t *testing.T, tell func(event.Scope, ...event.Event), reader *Board)) {
	synctest.Test(t, func(t *testing.T) {
		s, masker := storetest.New(t), secret.NewMasker([]string{aSecret})
		writer, reader := New(s, masker, time.Hour), New(s, masker, time.Hour)
		defer writer.Close()
		defer reader.Close()
		test(t, func(scope event.Scope, events ...event.Event) {
			for _, e := range events {
				_ = writer.Emit(t.Context(), scope, e)
			}
			time.Sleep(2 * refusalsEvery)
		}, reader)
	})
}

func TestARunIsShownInItsSessionUntilItForksOrLeaves(t *testing.T) {
	twoReplicas(t, func(t *testing.T, tell func(event.Scope, ...event.Event), reader *Board) {
		read := func() (parent, fork State) {
			states, err := reader.Sessions(t.Context(), "k", "parent", "fork")
			if err != nil {
				t.Fatal(err)
			}
			return states[0], states[1]
		}
		scope := event.Scope{Key: "k", Request: "r", Session: "parent"}
		tell(scope, event.SessionEntered{Prompt: "use " + aSecret, CarriedUSD: 2})
		time.Sleep(2 * pendingTerm)
		if parent, _ := read(); parent.Pending == nil || !strings.HasPrefix(parent.Pending.Prompt, "use ") || strings.Contains(parent.Pending.Prompt, aSecret) {
			t.Fatalf("the parent shows %+v", parent.Pending)
		}

		scope.Session = "fork"
		one, two := event.Call{ID: "1", Tool: "grep"}, event.Call{ID: "2", Tool: "run_bash"}
		tell(scope, event.SessionStart{ForkedFrom: "parent"}, event.SessionEntered{CarriedUSD: 2},
			event.ToolStart{Call: one}, event.ToolStart{Call: two}, event.ToolResult{Call: one})
		if parent, fork := read(); parent.Pending != nil || fork.Pending == nil || fmt.Sprint(fork.Pending.Calls) != "[{2 run_bash }]" {
			t.Fatalf("the parent shows %+v, and the fork %+v", parent.Pending, fork.Pending)
		}
		if _, fork := read(); fork.InheritedUSD != 2 {
			t.Errorf("while it runs the fork has %+v", fork.Bill)
		}

		tell(scope, event.SessionLeft{Failure: "no"})
		if _, fork := read(); fork != (State{Bill: Bill{V: format, InheritedUSD: 2, Failure: "no"}}) {
			t.Errorf("after a failure the fork is %+v", fork)
		}
		tell(scope, event.SessionEntered{CarriedUSD: 3}, event.SessionLeft{UncountedUSD: 0.5, Unpriced: true})
		if _, fork := read(); fork != (State{Bill: Bill{V: format, InheritedUSD: 2, UncountedUSD: 0.5, Unpriced: true}}) {
			t.Errorf("after a plain turn the fork is %+v", fork)
		}
	})
}

func TestOnlyOurOwnRefusalsAreListedAndOnlyForAnHour(t *testing.T) {
	twoReplicas(t, func(t *testing.T, tell func(event.Scope, ...event.Event), reader *Board) {
		ann := event.Scope{Key: "k", User: "ann"}
		limited := event.RequestEnd{Code: "rate_limit_exceeded", Cause: &budgets.RateLimitError{Reason: "too many"}}
		tell(ann, limited, event.RequestEnd{Code: "rate_limit_exceeded", Cause: errors.New("the upstream's own")}, event.RequestEnd{})
		tell(ann, limited)
		if list, err := reader.Refusals(t.Context()); err != nil || len(list) != 1 || list[0].Times != 2 || !strings.HasPrefix(list[0].Reason, "too many") {
			t.Errorf("the refusals are %+v (%v)", list, err)
		}
		time.Sleep(refusalsKeep - time.Minute)
		tell(event.Scope{Key: "k", User: "bob"}, limited)
		time.Sleep(2 * time.Minute)
		if list, _ := reader.Refusals(t.Context()); len(list) != 1 || list[0].User != "bob" {
			t.Errorf("after an hour they are %+v", list)
		}
	})
}
