package run

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"toolgate/internal/event"
)

// A Run is the work that answers one request, or the wait for an earlier run
// that the request repeats. It works on its caller's goroutine.
type Run struct {
	runner *Runner
	req    *Request
	id     string
	ids    []string // all that its client was told, each of which aborts it

	scope event.Scope
	meter *Meter
	text  text

	stream     bool // its client takes deltas
	keyed      bool // its request has an idempotency key
	background bool // it has no connection, and any replica may take it up

	mu     sync.Mutex // held while an event is sent
	client Client     // nil once it has gone
	log    eventLog

	hash     string // see requestHash
	hashOnce sync.Once
	seen     atomic.Pointer[seenRuns]

	journal  *journal // of the latest try to lead
	followed bool     // the client has the events of a run that another request led
	summary  Summary
}

// A Summary is what one request did, whatever became of it.
type Summary struct {
	Session string // the UID of the session that it was in
	Report  Report
	Spent   Spending // by this request alone
	// Worked says that a call of the run has started, so its failure is not to be met by a blind retry.
	Worked bool
}

// New returns a run for the caller to Do and then Close.
func (r *Runner) New(req *Request, client Client) *Run {
	run := &Run{runner: r, req: req, id: newID(req), scope: req.scope(), client: client, stream: req.Chat.Stream, keyed: req.Once != ""}
	run.meter = r.newMeter(&req.Caller, &run.scope, "chat", req.Chat.Model)
	run.meter.OnBalances = func(b *Balances) { _ = run.send(b) }
	return run
}

// errRepeat ends a loop that has found, before its first tool, that it repeats another run.
var errRepeat = errors.New("the request repeats an earlier run")

// Do answers the request. connection ends when the client leaves: a stream's run
// is then cancelled, and any other goes on for up to retry_wait, or for as long as a
// repeat follows it. Either way the error is then ErrClientGone.
func (r *Run) Do(connection context.Context) error {
	defer r.meter.End()
	for look := r.req.Retry || r.keyed; ; look = true {
		var earlier *record
		var err error
		if look {
			if earlier, err = r.rejoin(connection); err != nil {
				return err
			}
		}
		if err := r.announce(); err != nil {
			return err
		}
		if earlier != nil && earlier.Ended {
			return r.replay(connection, earlier)
		}
		if err := r.lead(connection, earlier); !errors.Is(err, errRepeat) {
			return err
		}
		r.journal, r.log.pending = nil, nil
	}
}

func (r *Run) announce() error {
	if len(r.ids) > 0 && r.ids[len(r.ids)-1] == r.id {
		return nil
	}
	r.ids = append(r.ids, r.id)
	return r.deliver(&Started{r.id})
}

// lead runs the loop: from the start, or for a record that this run has taken, from where that stands.
func (r *Run) lead(connection context.Context, earlier *record) error {
	ctx, cancel := context.WithCancelCause(r.runner.ctx)
	defer cancel(nil)
	r.journal = newJournal(r, earlier, cancel)
	defer context.AfterFunc(connection, r.journal.leave)()

	answer, err := r.runLoop(ctx, earlier)
	if cause := context.Cause(ctx); err != nil && cause != nil {
		err = cause
	}
	if err != nil {
		r.fail(err)
		return err
	}
	return r.answer(answer, connection.Err() != nil)
}

// answer gives the client its last event. Whether it has gone is judged before
// that, since it may well hang up as soon as it has the event.
func (r *Run) answer(last *Ended, gone bool) error {
	r.meter.End()
	r.log.add(r, last)
	if r.lasting() || gone {
		r.Close(false) // whoever repeats the request must find the answer
	}
	err := r.deliver(last)
	if gone {
		return ErrClientGone
	}
	if err != nil && r.stream {
		r.fail(err) // a stream's answer is not kept, so a repeat needs its rounds
	}
	return err
}

// fail leaves a run that has worked to be continued, unless its client has stopped it.
func (r *Run) fail(err error) {
	stopButton := errors.Is(err, ErrClientGone) && r.stream && !r.lasting()
	switch {
	case r.background:
		r.failInBackground(err)
	case stopButton, errors.Is(err, errRepeat), !r.journal.hasPlace():
		r.journal.remove()
	default:
		r.journal.suspend()
	}
}

// Close says whether the answer has reached the client, as far as can be told.
// One that has not is kept for a repeat. Closing twice is harmless.
func (r *Run) Close(delivered bool) {
	keep := r.lasting() || !delivered && !r.stream
	switch {
	case r.followed:
		r.unfollow(keep)
	case r.journal == nil:
	case keep:
		_ = r.journal.end()
	case r.summary.Report.Stopped == StoppedByAbort:
		r.journal.suspend() // which tells Abort that it was obeyed
	default:
		r.journal.remove()
	}
}

// Recorded reports whether the run has a record, which Close must see to.
func (r *Run) Recorded() bool { return r.followed || r.journal != nil && r.journal.isHeld() }

// Summary may be called once Do has returned.
func (r *Run) Summary() Summary {
	s := r.summary
	s.Session, s.Spent = r.scope.Session, r.meter.Spent
	return s
}

// lasting reports whether the record outlives the answer, by a day.
func (r *Run) lasting() bool { return r.keyed || r.background }

// send gives an event to the client, and to the log for clients to come. The
// run goes on without a client for as long as its journal allows.
func (r *Run) send(e Event) error {
	r.log.add(r, e)
	err := r.deliver(e)
	if errors.Is(err, ErrClientGone) && r.journal != nil {
		r.journal.leave()
		return nil
	}
	return err
}

func (r *Run) deliver(e Event) (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.client != nil {
		err = r.client.Send(e)
	}
	if errors.Is(err, ErrClientGone) {
		r.client = nil
	}
	return err
}

// emit reports an event that the run goes on without, should it be lost.
func (r *Run) emit(ctx context.Context, e event.Event) { _ = r.runner.Events.Emit(ctx, r.scope, e) }
