package run

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"toolgate/budgets"
	"toolgate/internal/session"
)

func TestAStreamingClientThatLeavesHasPressedStop(t *testing.T) {
	inWorld(t, func(w *world) {
		r := w.replica()
		first := r.ask("a 2 1", streamed).leaveAfter(5 * s)
		same(w, "at once", first.err, ErrClientGone)
		same(w, "the same again", r.ask("a 2 1", streamed, marked).text(), "a a0.0 a1.0")
		same(w, "started", w.started(), "a0.0 a0.0 a1.0")
	})
}

func TestRetriesFollowARunThatWasLeft(t *testing.T) {
	for name, timeout := range map[string]time.Duration{"before its first tool": s / 2, "during a call": 4 * s} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				a, b := w.replica(), w.replica()
				first := a.ask("a 4 1").leaveAfter(timeout)
				b.ask("a 4 1", marked).leaveAfter(20 * s)
				last := a.ask("a 4 1", marked)
				same(w, "text", last.text(), "a a0.0 a1.0 a2.0 a3.0")
				same(w, "id", last.id, first.id)
				same(w, "events", len(last.events), 8)
				same(w, "started", w.started(), "a0.0 a1.0 a2.0 a3.0")
				same(w, "replies paid for", w.paid(), 5)

				b.ask("a 4 1", marked).text()
				same(w, "after the answer it is a new run", strings.Count(w.started(), "a0.0"), 2)
			})
		})
	}
}

func TestAnAnswerWaitsTenMinutesForItsRetry(t *testing.T) {
	inWorld(t, func(w *world) {
		r := w.replica()
		r.ask("a 1 1").leaveAfter(2 * s)
		r.ask("b 1 1").leaveAfter(2 * s)
		time.Sleep(9 * time.Minute)
		unmarked := r.ask("a 1 1")
		same(w, "in time", unmarked.text(), "a a0.0")
		same(w, "its input, with the call that found the run", unmarked.answer.Answer.Usage.Input, 30)
		time.Sleep(2 * time.Minute)
		r.ask("b 1 1", marked).text()
		same(w, "started", w.started(), "a0.0 b0.0 b0.0")
	})
}

func TestARunWithNoClientIsCancelledAndCanBeContinued(t *testing.T) {
	inWorld(t, func(w *world) {
		r := w.replica()
		began := time.Now()
		r.ask("a 2 3").leaveAfter(2 * s).text()
		same(w, "cancelled after", time.Since(began), 17*s)
		again := w.replica().ask("a 2 3", marked)
		same(w, "text", again.text(), "a a0.0 ? a0.2 a1.0 a1.1 a1.2")
		same(w, "started", w.started(), "a0.0 a0.1 a0.2 a1.0 a1.1 a1.2")
		same(w, "replies paid for", w.paid(), 3)
		same(w, "reported", fmt.Sprint(again.answer.Report.Iterations, len(again.answer.Report.ToolCalls), len(again.answer.Report.Notices)), "2 6 1")

		transcript := must(must(r.Sessions.Find(w.Context(), "k", "", again.answer.Report.Session)).Transcript(w.Context()))
		same(w, "the transcript has each round once", fmt.Sprint(transcript.Rounds, len(transcript.Messages)), "2 10")
	})
}

func TestAFailedRunIsContinued(t *testing.T) {
	for name, options := range map[string][]option{"marked": {marked}, "unmarked": nil, "streamed": {streamed}, "named": {named}, "with a key": {once}} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.refuseRound(2)
				same(w, "the first try", w.replica().ask("a 3 1", options...).text(), "error: down")
				w.refuseRound(-1)
				r := w.replica()
				again := r.ask("a 3 1", options...)
				same(w, "the second", again.text(), "a a0.0 a1.0 a2.0")
				same(w, "started", w.started(), "a0.0 a1.0 a2.0")
				same(w, "events", fmt.Sprint(again.events[:6]), "[+a0.0 -a0.0 +a1.0 -a1.0 +a2.0 -a2.0]")
				same(w, "input", again.answer.Answer.Usage.Input, int64(10*w.paid()))

				next := must(r.Sessions.Begin(w.Context(), session.Request{Caller: session.Caller{Key: "k"}, Parent: again.answer.Turn}))
				same(w, "notes", next.Note("marks"), "a0.0a1.0a2.0")
			})
		})
	}
}

func TestARunWhoseSessionWasDeletedBeginsAnew(t *testing.T) {
	inWorld(t, func(w *world) {
		r := w.replica()
		w.refuseRound(1)
		r.ask("a 1 1", named).text()
		must(0, must(r.Sessions.Find(w.Context(), "k", "", "name")).Delete(w.Context()))
		w.refuseRound(-1)
		same(w, "text", r.ask("a 1 1", named).text(), "a a0.0")
		same(w, "started", w.started(), "a0.0 a0.0")
	})
}

func TestARunThatLostItsReplicaIsContinued(t *testing.T) {
	for _, padding := range []int{0, 2 * inlineLimit} {
		t.Run(fmt.Sprint("rounds of ", padding, " bytes more"), func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.padding = padding
				a := w.replica()
				a.ask("a 2 3", streamed)
				time.Sleep(45 * s)
				a.crash()
				same(w, "text", w.replica().ask("a 2 3", streamed, marked).text(), "a a0.0 a0.1 a0.2 a1.0 ? a1.2")
				same(w, "started", w.started(), "a0.0 a0.1 a0.2 a1.0 a1.1 a1.2")
				same(w, "replies paid for", w.paid(), 3)

				time.Sleep(2 * time.Minute)
				for info := range w.blobs.List(w.Context(), "") {
					same(w, info.Name+" is a run's", strings.Contains(info.Name, "/runs/"), false)
				}
			})
		})
	}
}

func TestAReplicaThatStalledStartsNoMoreCalls(t *testing.T) {
	inWorld(t, func(w *world) {
		w.work = time.Minute
		a := w.replica()
		stalled := a.ask("a 1 2")
		time.Sleep(2 * s)
		a.link.down.Store(true)
		heir := w.replica().ask("a 1 2", marked)
		time.Sleep(10 * s)
		a.link.down.Store(false)
		same(w, "the stalled one", stalled.text(), "error: "+ErrTakenOver.Error())
		same(w, "its heir", heir.text(), "a ? a0.1")
		same(w, "started", w.started(), "a0.0 a0.1")
	})
}

func TestARetryJoinsARunWhoseClientLeftWhileTheStoreWasAway(t *testing.T) {
	inWorld(t, func(w *world) {
		w.think = s / 8
		a := w.replica()
		first := a.ask("a 1 1")
		time.Sleep(2*s + s/4)
		a.link.down.Store(true)
		first.leave()
		time.Sleep(s / 4)
		a.link.down.Store(false)
		same(w, "the retry", a.ask("a 1 1").text(), "a a0.0")
		same(w, "started", w.started(), "a0.0")
	})
}

func TestARepeatThatIsLeftBeforeItFindsItsRunStartsNoCall(t *testing.T) {
	t.Run("a run that has failed", func(t *testing.T) {
		inWorld(t, func(w *world) {
			r := w.replica()
			w.refuseRound(1)
			r.ask("a 2 1").text()
			w.refuseRound(-1)
			r.ask("a 2 1").leaveAfter(s / 2)
			same(w, "the retry", r.ask("a 2 1", marked).text(), "a a0.0 a1.0")
			same(w, "started", w.started(), "a0.0 a1.0")
		})
	})
	t.Run("a run whose client seemed to be there still", func(t *testing.T) {
		inWorld(t, func(w *world) {
			r := w.replica()
			first := r.ask("a 1 1")
			time.Sleep(s / 2)
			second := r.ask("a 1 1", marked)
			first.leaveAfter(s / 4)
			second.leaveAfter(s / 2)
			same(w, "the retry", r.ask("a 1 1", marked).text(), "a a0.0")
			same(w, "started", w.started(), "a0.0")
		})
	})
}

func TestARunThatWasLeftInItsFirstRoundOutlastsAnOutage(t *testing.T) {
	inWorld(t, func(w *world) {
		w.think = 10 * s
		r, began := w.replica(), time.Now()
		first := r.ask("a 1 1").leaveAfter(s)
		time.Sleep(s / 2)
		r.link.down.Store(true)
		time.Sleep(2 * s)
		r.link.down.Store(false)
		retried := r.ask("a 1 1", marked)
		same(w, "text", retried.text(), "a a0.0")
		same(w, "id", retried.id, first.id)
		same(w, "its first round was not begun again", time.Since(began) < 2*w.think+w.work+s, true)
	})
}

func TestASlowSampleIsAnsweredBesideOneThatWorks(t *testing.T) {
	inWorld(t, func(w *world) {
		w.think, w.work = 10*s, time.Minute
		r := w.replica()
		quick := r.ask("a 1 1")
		time.Sleep(11 * s)
		r.ask("a 1 1").leaveAfter(5 * s)
		slow := r.ask("a 1 1", marked).leaveAfter(5 * s)
		last := r.ask("a 1 1", marked)
		same(w, "both", quick.text()+", "+last.text(), "a a0.0, a a0.0")
		same(w, "the last try followed the one before", last.id, slow.id)
	})
}

func TestRequestsThatAllHaveClientsAreRunsOfTheirOwn(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.replica(), w.replica()
		var firsts []*listener
		for _, r := range []*replica{a, a, b} {
			firsts = append(firsts, r.ask("a 1 1"))
			time.Sleep(s)
		}
		time.Sleep(3 * s)
		for _, first := range firsts {
			first.leaveAfter(0)
		}
		ids := map[string]bool{}
		for _, retried := range []*listener{b.ask("a 1 1", marked), b.ask("a 1 1", marked), a.ask("a 1 1", marked)} {
			same(w, "text", retried.text(), "a a0.0")
			ids[retried.id] = true
		}
		same(w, "runs", len(ids), 3)
		same(w, "started", w.started(), "a0.0 a0.0 a0.0")
	})
}

func TestOthersNeverJoinARun(t *testing.T) {
	inWorld(t, func(w *world) {
		r := w.replica()
		r.ask("a 1 1").leaveAfter(2 * s)
		other := *w.key
		other.Name = "other"
		for _, who := range []option{named, func(r *Request) { r.User = "ann" }, func(r *Request) { r.Key = &other }} {
			r.ask("a 1 1", marked, who).text()
		}
		same(w, "started", w.started(), "a0.0 a0.0 a0.0 a0.0")
	})
}

func TestAnIdempotencyKeyHasOneRun(t *testing.T) {
	for name, form := range map[string]option{"unstreamed": once, "streamed": streamed} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.padding = 2 * inlineLimit
				a, b := w.replica(), w.replica()
				first, beside := a.ask("a 2 1", once, form), b.ask("a 2 1", once, form)
				same(w, "text", first.text(), "a a0.0 a1.0")
				time.Sleep(20 * time.Minute)
				for _, again := range []*listener{beside, b.ask("a 2 1", once, form)} {
					same(w, "text again", again.text(), first.text())
					same(w, "the rest", fmt.Sprint(again.id, again.events, again.answer.Report), fmt.Sprint(first.id, first.events, first.answer.Report))
				}
				same(w, "another body", a.ask("b 1 1", once, form).text(), "error: "+ErrMismatch.Error())
				same(w, "started", w.started(), "a0.0 a1.0")
				same(w, "replies paid for", w.paid(), 3)
				same(w, "the token is stored", strings.Contains(string(must(w.store.Get(w.Context(), "k", recordName(first.id)))[0]), "callers-token"), false)
			})
		})
	}
}

func TestAnIdempotencyKeyOutlivesAStopButton(t *testing.T) {
	inWorld(t, func(w *world) {
		r := w.replica()
		r.ask("a 2 1", once, streamed).leaveAfter(5 * s).text()
		same(w, "text", r.ask("a 2 1", once, streamed).text(), "a ? a1.0")
	})
}

func TestAbortStopsARunOnAnyReplica(t *testing.T) {
	for name, after := range map[string]time.Duration{"before its first tool": s / 10, "during a call": 5 * s} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				a, b := w.replica(), w.replica()
				c := a.ask("a 1 1")
				time.Sleep(after)
				synctest.Wait()
				_, err := b.Abort(w.Context(), "other", c.id)
				same(w, "another key's abort", errors.Is(err, ErrNotFound), true)
				same(w, "aborted", must(b.Abort(w.Context(), "k", c.id)).Aborted, true)
				same(w, "text", c.text(), "stopped:aborted")

				again := b.ask("a 1 1", marked)
				same(w, "the same request", again.text(), "a a0.0")
				same(w, "aborting one that has ended", must(b.Abort(w.Context(), "k", again.id)).Aborted, false)
			})
		})
	}
}

func TestAFailedRunThatIsAbortedIsNotContinued(t *testing.T) {
	inWorld(t, func(w *world) {
		r := w.replica()
		w.refuseRound(1)
		failed := r.ask("a 1 1")
		failed.text()
		same(w, "aborted", must(r.Abort(w.Context(), "k", failed.id)).Aborted, true)
		r.ask("a 1 1", marked).text()
		same(w, "started", w.started(), "a0.0 a0.0")
	})
}

func TestAFailedRunWhoseSessionIsAbortedIsNotContinued(t *testing.T) {
	inWorld(t, func(w *world) {
		r := w.replica()
		w.refuseRound(1)
		r.ask("a 2 1", named, once).text()
		w.refuseRound(-1)
		must(0, AbortSession(w.Context(), r.Control, r.Store, must(r.Sessions.Find(w.Context(), "k", "", "name"))))
		same(w, "the repeat", w.replica().ask("a 2 1", named, once).text(), "stopped:aborted")
		same(w, "started", w.started(), "a0.0")
		same(w, "the session goes on", r.ask("b 1 1", named).text(), "b b0.0")
	})
}

func TestAKeyHasSoManyIdempotencyKeysADay(t *testing.T) {
	inWorld(t, func(w *world) {
		w.key.Profile.Limits.IdempotencyKeys = 2
		r := w.replica()
		ask := func(job string) *listener {
			l := r.ask(job+" 0 0", func(req *Request) { req.Once = job })
			l.text()
			return l
		}
		for _, job := range []string{"a", "a", "b", "a"} {
			same(w, "within the limit, or a repeat", ask(job).text(), job)
		}
		refusal, limited := errors.AsType[*budgets.RateLimitError](ask("c").err)
		if !limited {
			w.Fatal("a third was let in")
		}
		same(w, "without one", r.ask("c 0 0").text(), "c")
		same(w, "replies paid for", w.paid(), 3)
		same(w, "after Retry-After", r.onces.check(w.key, time.Now().Add(refusal.RetryAfter)), nil)
	})
}

// atEnd is a client that heeds only a run's last event.
type atEnd func(Event) error

func (f atEnd) Send(e Event) error {
	switch e.(type) {
	case *Ended, *Failed:
		return f(e)
	}
	return nil
}

func TestAClientThatHangsUpOnItsAnswerHasHadIt(t *testing.T) {
	inWorld(t, func(w *world) {
		connection, hangUp := context.WithCancel(w.Context())
		defer hangUp()
		run := w.replica().New(w.request("a 1 1", streamed), atEnd(func(Event) error { hangUp(); return nil }))
		same(w, "error", run.Do(connection), nil)
		run.Close(true)
	})
}

func TestAFrontThatCannotGiveTheAnswerLeavesTheRunToARepeat(t *testing.T) {
	for name, options := range map[string][]option{"unstreamed": {marked}, "streamed": {marked, streamed}} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				r, full := w.replica(), errors.New("the response cannot be stored")
				run := r.New(w.request("a 1 1", options...), atEnd(func(Event) error { return full }))
				same(w, "error", run.Do(w.Context()), full)
				run.Close(false)
				same(w, "the repeat", r.ask("a 1 1", options...).text(), "a a0.0")
				same(w, "started", w.started(), "a0.0")
			})
		})
	}
}

func TestARunWhoseRoundsAreLostSaysSo(t *testing.T) {
	inWorld(t, func(w *world) {
		r := w.replica()
		w.refuseRound(1)
		r.ask("a 1 1").text()
		for info := range w.blobs.List(w.Context(), "") {
			must(0, w.blobs.Delete(w.Context(), info.Name))
		}
		w.refuseRound(-1)
		again := r.ask("a 1 1", marked)
		again.text()
		same(w, "notices", fmt.Sprint(again.answer.Report.Notices), "["+lostRounds+"]")
	})
}
