package run

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"toolgate/budgets"
	"toolgate/internal/history"
	"toolgate/internal/store"
)

// maxTakeovers bounds how often a background run is taken up, in case it is what kills its replicas.
const maxTakeovers = 20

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
	if r.keyed {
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
		case rec != nil && rec.Request != r.requestHash():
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
		rec.Takeovers++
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
	if rec.Takeovers > maxTakeovers {
		return nil, fmt.Errorf("the run has lost its replica %d times", rec.Takeovers)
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
