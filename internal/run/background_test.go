package run

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"
)

func (r *replica) start(prompt string, options ...option) string {
	req := r.w.request(prompt, append(options, streamed)...)
	return must(r.Start(r.w.Context(), req, Background{Data: []byte(prompt)}, &listener{}, func() {}))
}

func (r *replica) follow(id string) *listener {
	l := &listener{done: make(chan struct{})}
	r.w.clients.Go(func() {
		defer close(l.done)
		for e, err := range r.Follow(r.w.Context(), "k", id) {
			if l.err = err; err == nil {
				_ = l.Send(e)
			}
		}
	})
	return l
}

func TestABackgroundRunOutlivesItsReplica(t *testing.T) {
	for name, tc := range map[string]struct {
		end          func(*replica)
		text, events string
	}{
		"a crash":  {(*replica).crash, "a a0.0 ? a2.0", "[+a0.0 -a0.0 +a1.0 restart -? +a2.0 -a2.0 text]"},
		"a deploy": {func(r *replica) { r.Drain() }, "a a0.0 a1.0 a2.0", "[+a0.0 -a0.0 +a1.0 -a1.0 restart +a2.0 -a2.0 text]"},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.padding = inlineLimit
				a, b := w.replica(), w.replica()
				id := a.start("a 3 1")
				live := b.follow(id)
				time.Sleep(15 * s)
				tc.end(a)
				live.text()
				for _, follower := range []*listener{live, b.follow(id)} {
					same(w, "text", follower.text(), tc.text)
					same(w, "events", fmt.Sprint(follower.events), tc.events)
				}
				same(w, "started", w.started(), "a0.0 a1.0 a2.0")
				same(w, "replies paid for", w.paid(), 4)
			})
		})
	}
}

func TestRepeatsDoNotKeepABackgroundRunFromBeingTakenUp(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.replica(), w.replica()
		a.start("a 2 1", once)
		time.Sleep(5 * s)
		a.crash()
		for range 4 {
			b.start("a 2 1", once)
			time.Sleep(10 * s)
		}
		same(w, "started", w.started(), "a0.0 a1.0")
	})
}

func TestABackgroundRunEndsWithItsFailureOrAbort(t *testing.T) {
	inWorld(t, func(w *world) {
		r := w.replica()
		w.refuseRound(1)
		failed := r.follow(r.start("a 1 1"))
		failed.text()
		same(w, "events", fmt.Sprint(failed.events), "[+a0.0 -a0.0 failed:down]")

		id := r.start("b 1 1")
		time.Sleep(5 * s)
		r.crash()
		heir := w.replica()
		same(w, "aborted", must(heir.Abort(w.Context(), "k", id)).Aborted, true)
		same(w, "text", heir.follow(id).text(), "stopped:aborted")
		same(w, "a run that is not in the background", heir.follow(signID("k", id[:nameLength])).text(), "error: "+ErrNotFound.Error())
	})
}

func TestABackgroundRunThatCannotBeRevivedSaysWhy(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.replica(), w.replica()
		b.Revive = func(context.Context, string, Background, *Request) (Client, error) { return nil, errors.New("no key") }
		id := a.start("a 1 1", once)
		same(w, "the same key again", b.start("a 1 1", once), id)
		time.Sleep(5 * s)
		a.crash()
		follower := b.follow(id)
		follower.text()
		same(w, "events", fmt.Sprint(follower.events), "[+a0.0 failed:no key]")
	})
}

func TestAnAbortThatCameBeforeTheRunListenedStopsIt(t *testing.T) {
	inWorld(t, func(w *world) {
		w.think = time.Minute
		r := w.replica()
		id := r.start("hi")
		must(updateRecord(w.Context(), r.Store, "k", id, nil, func(rec *record) (*record, error) {
			rec.Aborted = true
			return rec, nil
		}))
		same(w, "text", r.follow(id).text(), "stopped:aborted")
	})
}

func TestAReplicaThatHasLostABackgroundRunCannotFailIt(t *testing.T) {
	inWorld(t, func(w *world) {
		w.think = s / 10
		w.refuseRound(0)
		r, told := w.replica(), make(chan Event, 1)
		client := atEnd(func(e Event) error { told <- e; return nil })
		id := must(r.Start(w.Context(), w.request("hi"), Background{Data: []byte("hi")}, client, func() { close(told) }))
		must(updateRecord(w.Context(), r.Store, "k", id, nil, func(rec *record) (*record, error) {
			rec.take("heir", time.Now())
			return rec, nil
		}))
		same(w, "what its client is told", <-told, nil)
		w.refuseRound(-1)
		same(w, "text", r.follow(id).text(), "hi")
	})
}
