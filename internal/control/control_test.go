package control_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"toolgate/internal/control"
	"toolgate/internal/store"
	"toolgate/internal/store/storetest"
)

func replica(t *testing.T, s store.Store) *control.Control {
	t.Helper()
	c, err := control.New(t.Context(), s)
	is(t, err, nil)
	t.Cleanup(c.Close)
	return c
}

// fleet runs a test, in fake time, on two replicas that lose every broadcast.
func fleet(t *testing.T, test func(t *testing.T, a, b *control.Control)) {
	synctest.Test(t, func(t *testing.T) {
		s := &storetest.Lossy{Store: storetest.New(t)}
		test(t, replica(t, s), replica(t, s))
	})
}

func begin(t *testing.T, c *control.Control, key, session string) context.Context {
	t.Helper()
	ctx, run, err := c.Begin(t.Context(), key)
	is(t, err, nil)
	t.Cleanup(run.End)
	run.Bind(session)
	return ctx
}

func is(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func TestAbortStopsOneSessionOnAnyReplicaWithinASecond(t *testing.T) {
	fleet(t, func(t *testing.T, a, b *control.Control) {
		target, sibling, namesake := begin(t, b, "team", "s1"), begin(t, b, "team", "s2"), begin(t, b, "other", "s1")
		unbound, run, _ := b.Begin(t.Context(), "team")
		is(t, a.Abort(t.Context(), "team", "s1"), nil)
		time.Sleep(time.Second)
		is(t, context.Cause(target), control.ErrAborted)
		is(t, errors.Join(sibling.Err(), namesake.Err(), unbound.Err()), nil)

		run.Bind("s1")
		is(t, context.Cause(unbound), control.ErrAborted)

		next := begin(t, b, "team", "s1")
		is(t, a.Abort(t.Context(), "team", "s2"), nil)
		time.Sleep(time.Second)
		is(t, next.Err(), nil)
	})
}

func TestABroadcastNeedsNoPoll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := storetest.New(t)
		run := begin(t, replica(t, s), "team", "s1")
		is(t, replica(t, s).Abort(t.Context(), "team", "s1"), nil)
		synctest.Wait()
		is(t, context.Cause(run), control.ErrAborted)
	})
}

func TestPauseStopsAndRefusesWorkUntilResumed(t *testing.T) {
	fleet(t, func(t *testing.T, a, b *control.Control) {
		team, other := begin(t, b, "team", ""), begin(t, b, "other", "")
		is(t, a.Pause(t.Context(), "team"), nil)
		time.Sleep(time.Second)
		is(t, context.Cause(team), control.ErrPaused)
		is(t, other.Err(), nil)

		// This pause is over before b has read it.
		is(t, errors.Join(a.Pause(t.Context(), ""), a.Resume(t.Context(), "")), nil)
		time.Sleep(time.Second)
		is(t, context.Cause(other), control.ErrPaused)
		_, _, err := b.Begin(t.Context(), "team")
		is(t, err, control.ErrPaused)

		is(t, b.Resume(t.Context(), "team"), nil)
		is(t, begin(t, b, "team", "").Err(), nil)
	})
}

func TestAPauseSurvivesARestartAndAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &storetest.Lossy{Store: storetest.New(t)}
		first := replica(t, s)
		is(t, errors.Join(first.Pause(t.Context(), ""), first.Pause(t.Context(), "team")), nil)
		restarted := replica(t, s)
		s.Down.Store(true)
		time.Sleep(5 * time.Second)
		_, _, err := restarted.Begin(t.Context(), "anyone")
		is(t, err, control.ErrPaused)
		if got := restarted.Paused(); !got.All || !slices.Equal(got.Keys, []string{"team"}) {
			t.Errorf("paused: %+v", got)
		}
		_, err = control.New(t.Context(), s)
		is(t, err, store.ErrUnavailable)
	})
}

type answer struct {
	approved bool
	err      error
}

// ask starts a call that waits on asker, and returns it as the decider lists it.
func ask(ctx context.Context, t *testing.T, asker, decider *control.Control) (control.Approval, <-chan answer) {
	t.Helper()
	answers := make(chan answer, 1)
	go func() {
		approved, err := asker.Ask(ctx, control.Approval{Key: "team", Tool: "run_bash", Arguments: `{"command":"ls"}`}, 35*time.Second)
		answers <- answer{approved, err}
	}()
	time.Sleep(32 * time.Second) // longer than a lease
	pending, err := decider.Approvals(t.Context())
	if err != nil || len(pending) != 1 || pending[0].Arguments != `{"command":"ls"}` {
		t.Fatalf("pending: %+v, %v", pending, err)
	}
	return pending[0], answers
}

func decide(t *testing.T, c *control.Control, call control.Approval, approve bool) error {
	_, err := c.Decide(t.Context(), call.ID, approve)
	return err
}

func TestOnlyTheFirstDecisionCounts(t *testing.T) {
	fleet(t, func(t *testing.T, a, b *control.Control) {
		for _, approve := range []bool{true, false} {
			call, answers := ask(t.Context(), t, a, b)
			is(t, decide(t, b, call, approve), nil)
			is(t, decide(t, a, call, !approve), control.ErrNotPending)
			asked := time.Now()
			if got := <-answers; got != (answer{approved: approve}) || time.Since(asked) > time.Second {
				t.Errorf("got %+v after %v", got, time.Since(asked))
			}
			is(t, decide(t, b, call, true), control.ErrNotPending)
		}
	})
}

func TestAnApprovalEndsWithItsTimeOrItsRequest(t *testing.T) {
	fleet(t, func(t *testing.T, a, b *control.Control) {
		call, answers := ask(t.Context(), t, a, b)
		if got := <-answers; got != (answer{err: control.ErrTimeout}) {
			t.Errorf("got %+v", got)
		}
		is(t, decide(t, b, call, true), control.ErrNotPending)

		call, answers = ask(begin(t, a, "team", "s1"), t, a, b)
		is(t, b.Abort(t.Context(), "team", "s1"), nil)
		if got := <-answers; got != (answer{err: control.ErrAborted}) {
			t.Errorf("got %+v", got)
		}
		is(t, decide(t, b, call, true), control.ErrNotPending)
	})
}
