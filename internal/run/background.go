package run

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	"time"

	"toolgate/budgets"
	"toolgate/internal/history"
	"toolgate/internal/store"
)

// maxAttempts bounds how often a background run is taken up, in case it is what kills its replicas.
const maxAttempts = 20

// Background is what a front needs to make a request's Chat, Voice and client
// again. It is stored, so it must hold no credential.
type Background struct {
	Front string `json:"front"`
	Data  []byte `json:"data"`
}

// storedRequest is that with the rest of the Request, less what comes from the settings.
type storedRequest struct {
	Background
	Extras
	User      string      `json:"user,omitempty"`
	RequestID string      `json:"request_id"`
	Offer     Offer       `json:"offer"`
	Session   string      `json:"session,omitempty"`
	Parent    history.Ref `json:"parent,omitzero"`
	LinkBase  string      `json:"link_base"`
}

// Start begins a run that needs no client, and returns its id. If its replica
// stops or dies, another takes it up, and gives a revived client all events from
// the first. done is called when this replica is through with req and client,
// also if Start fails, or if req.Once has a run already.
func (r *Runner) Start(ctx context.Context, req *Request, from Background, client Client, done func()) (id string, err error) {
	run := r.New(req, client)
	run.background = true
	rec, err := run.create(ctx, storedRequest{from, req.Extras, req.User, req.RequestID, req.Offer, req.Session, req.Parent, req.LinkBase})
	if rec == nil || err != nil {
		done()
		return run.id, err
	}
	r.background.Go(func() {
		defer done()
		run.leadInBackground(rec)
	})
	return run.id, nil
}

// create returns the new run's record, or nil if it has one already.
func (r *Run) create(ctx context.Context, stored storedRequest) (*record, error) {
	if r.runner.draining.Load() {
		return nil, ErrShuttingDown
	}
	_, handle, err := r.runner.Control.Begin(ctx, r.scope.Key)
	if err != nil {
		return nil, err
	}
	handle.End()
	if r.req.Once != "" {
		// A repeat must store nothing, nor put off the sweep that would take its run up.
		if recorded, err := r.isRecorded(ctx); recorded || err != nil {
			return nil, err
		}
		if err := r.runner.onces.check(r.req.Key, time.Now()); err != nil {
			return nil, err
		}
	}
	packed, err := r.runner.pack(ctx, r.scope.Key, r.id, stored)
	if err != nil {
		return nil, err
	}
	if err := r.runner.sweepAt(ctx, r.scope.Key, r.id, time.Now().Add(leaseTime+storeTimeout)); err != nil {
		return nil, err
	}
	holder := rand.Text()
	rec, err := updateRecord(ctx, r.runner.Store, r.scope.Key, r.id, nil, func(rec *record) (*record, error) {
		switch {
		case rec != nil && rec.Request != r.fingerprint():
			return nil, ErrMismatch
		case rec != nil:
			return nil, store.ErrUnchanged
		}
		rec = r.newRecord()
		rec.Background = packed
		rec.take(holder, time.Now())
		return rec, nil
	})
	if err != nil || rec.Holder != holder {
		return nil, err
	}
	return rec, r.runner.sweepAt(ctx, r.scope.Key, r.id, rec.Until)
}

func (r *Run) leadInBackground(rec *record) {
	defer r.meter.End()
	_ = r.announce()
	_ = r.lead(context.Background(), rec)
}

// failInBackground hands the run on if the fault is this replica's or may pass, and else ends it.
func (r *Run) failInBackground(err error) {
	switch {
	case errors.Is(err, ErrShuttingDown):
		r.journal.suspend()
		ctx, cancel := context.WithTimeout(context.Background(), storeTimeout)
		defer cancel()
		_ = r.runner.sweepAt(ctx, r.scope.Key, r.id, time.Now())
		_ = r.runner.Store.Publish(ctx, dueTopic, nil)
	case isOutage(err), errors.Is(err, ErrTakenOver):
		r.journal.suspend()
	default:
		r.runner.Log.Warn("a background run failed", "run", r.id, "request", r.scope.Request, "error", err)
		failed := r.runner.failed(err)
		r.log.add(r, failed)
		if r.journal.end() == nil { // or else another replica goes on, and has the last word
			_ = r.deliver(failed)
		}
	}
}

func isOutage(err error) bool {
	return errors.Is(err, store.ErrUnavailable) || errors.Is(err, budgets.ErrUnavailable)
}

func (r *Runner) failed(err error) *Failed {
	told := *r.Explain(err)
	told.Cause = nil
	return &Failed{&told}
}

// takeUp continues a background run that nobody leads, unless another replica is quicker.
func (r *Runner) takeUp(ctx context.Context, key, id string) error {
	holder := rand.Text()
	rec, err := updateRecord(ctx, r.Store, key, id, nil, func(rec *record) (*record, error) {
		if rec == nil || rec.Ended || rec.isLed(time.Now()) {
			return nil, store.ErrUnchanged
		}
		rec.take(holder, time.Now())
		rec.Attempts++
		return rec, nil
	})
	if err != nil || rec == nil || rec.Holder != holder {
		return err
	}
	run, err := r.revive(ctx, key, rec)
	switch {
	case isOutage(err):
		return err
	case err != nil:
		return r.giveUp(ctx, key, rec, err)
	}
	r.background.Go(func() { run.leadInBackground(rec) })
	return nil
}

func (r *Runner) revive(ctx context.Context, key string, rec *record) (*Run, error) {
	if rec.Attempts > maxAttempts {
		return nil, fmt.Errorf("the run has lost its replica %d times", rec.Attempts)
	}
	var from storedRequest
	if err := r.unpack(ctx, rec.Background, &from); err != nil {
		return nil, err
	}
	req := &Request{Extras: from.Extras, Offer: from.Offer, Session: from.Session, Parent: from.Parent, LinkBase: from.LinkBase}
	req.User, req.RequestID = from.User, from.RequestID
	client, err := r.Revive(ctx, key, from.Background, req)
	if err != nil {
		return nil, err
	}
	run := r.New(req, client)
	run.id, run.background, run.log.head = rec.ID, true, rec.Log
	return run, nil
}

// giveUp ends a run that cannot be revived, so that its followers learn why.
func (r *Runner) giveUp(ctx context.Context, key string, rec *record, cause error) error {
	r.Log.Warn("a background run cannot be taken up", "run", rec.ID, "error", cause)
	_, err := updateRecord(ctx, r.Store, key, rec.ID, rec, func(now *record) (*record, error) {
		if now == nil || now.Holder != rec.Holder {
			return nil, store.ErrUnchanged
		}
		now.Holder, now.Ended = "", true
		now.Log.Events = append(now.Log.Events, []byte(encodeEvent(r.failed(cause))))
		return now, nil
	})
	return err
}

// catchUp gives a revived client the events so far, and returns those of calls,
// which are not to be told again.
func (r *Run) catchUp(ctx context.Context, rec *record) (told map[toldCall]int, err error) {
	events, err := r.runner.readLog(ctx, rec.Log, 0)
	if err != nil {
		return nil, err
	}
	told = map[toldCall]int{}
	for _, e := range events {
		switch e := e.(type) {
		case *Delta:
			r.text.note(&e.Delta)
		case *CallStarted:
			told[toldCall{e.ID, false}]++
		case *CallEnded:
			told[toldCall{e.ID, true}]++
		}
		if err := r.deliver(e); err != nil {
			return nil, err
		}
	}
	return told, r.send(&Restarted{})
}

// A toldCall is the start or the end of a call.
type toldCall struct {
	id    string
	ended bool
}

// Follow yields the events of one of a key's background runs, on any replica,
// from the first until Ended or Failed. Every follower gets the same. The error
// is ErrNotFound for a run that never was, or that ended more than a day ago.
func (r *Runner) Follow(ctx context.Context, key, id string) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		seen, pause := 0, newPoll()
		for {
			events, ended, err := r.EventsSince(ctx, key, id, seen)
			for _, e := range events {
				if !yield(e, nil) {
					return
				}
			}
			seen += len(events)
			if err == nil && !ended {
				err = pause.Wait(ctx)
			}
			if err != nil {
				yield(nil, err)
			}
			if err != nil || ended {
				return
			}
		}
	}
}

// EventsSince is one step of Follow: the events so far but the first skip, and whether there will be no more.
func (r *Runner) EventsSince(ctx context.Context, key, id string, skip int) (events []Event, ended bool, err error) {
	if !isOwnID(key, id) {
		return nil, false, ErrNotFound
	}
	records, err := r.load(ctx, key, id)
	if err != nil {
		return nil, false, err
	}
	rec := records[0]
	if rec == nil || rec.Background.IsZero() {
		return nil, false, ErrNotFound
	}
	events, err = r.readLog(ctx, rec.Log, skip)
	return events, rec.Ended, err
}
