package run

import (
	"context"
	"crypto/rand"
	"errors"
	"iter"
	"time"

	"toolgate/internal/store"
)

// errNotJoinable says that the run that was found is no longer there to be joined.
var errNotJoinable = errors.New("the run has gone, or has another client")

// follow is the client of the run id until that has ended, or needs a leader.
func (r *Run) follow(ctx context.Context, id string) (rec *record, err error) {
	own, holder, pause := r.id, rand.Text(), newPoll()
	for joined := false; ; joined = true {
		rec, err = updateRecord(ctx, r.runner.Store, r.scope.Key, id, nil, func(rec *record) (*record, error) { return r.join(rec, holder, joined) })
		if errors.Is(err, errNotJoinable) {
			r.id, r.followed = own, false
		}
		if err != nil {
			return nil, err
		}
		r.id, r.followed = id, rec.Holder != holder
		if rec.Ended || !r.followed {
			return rec, nil
		}
		if err := r.announce(); err != nil {
			return nil, err
		}
		if err := pause.Wait(ctx); err != nil {
			return nil, err
		}
	}
}

// join is one step of follow: it takes a run that nobody leads, or else says that the run is awaited.
func (r *Run) join(rec *record, holder string, joined bool) (*record, error) {
	now := time.Now()
	switch {
	case rec == nil && r.keyed:
		rec = r.newRecord()
	case rec == nil, !joined && !rec.Lasting && (rec.Aborted || rec.awaitedUntil().After(now)):
		return nil, errNotJoinable
	case rec.Request != r.requestHash():
		return nil, ErrMismatch
	}
	switch {
	case !rec.Ended && !rec.isLed(now):
		rec.take(holder, now)
		rec.Attached, rec.Followed = true, time.Time{}
	case rec.Ended && rec.Lasting, rec.Followed.After(now.Add(leaseTime - renewEvery)):
		return nil, store.ErrUnchanged
	default:
		rec.Followed = now.Add(leaseTime)
	}
	return rec, nil
}

// replay gives the client the events of a run that has ended.
func (r *Run) replay(ctx context.Context, rec *record) error {
	events, err := r.runner.readLog(ctx, rec.Log, 0)
	if err != nil {
		return err
	}
	for _, e := range events {
		if ended, ok := e.(*Ended); ok {
			// What this request spent before it found the run is part of what the answer cost.
			ended.Answer.Usage.Add(r.meter.Spent.Usage)
			ended.Report.CostUSD += r.meter.Spent.Cost.Dollars()
			r.scope.Session, r.summary.Report.Stopped = ended.Turn.Session, ended.Report.Stopped
		}
		if err := r.deliver(e); err != nil {
			return err
		}
	}
	return nil
}

// unfollow leaves the run for the next repeat, or else removes it if it has ended.
func (r *Run) unfollow(keep bool) {
	r.followed = false
	_, _ = updateRecord(context.Background(), r.runner.Store, r.scope.Key, r.id, nil, func(rec *record) (*record, error) {
		switch {
		case rec == nil || rec.Ended && rec.Lasting:
			return nil, store.ErrUnchanged
		case rec.Ended && !keep:
			return nil, nil
		}
		rec.Followed = time.Now()
		return rec, nil
	})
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
