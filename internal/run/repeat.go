package run

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"toolgate/internal/retry"
	"toolgate/internal/store"
)

const (
	// maxAlike bounds how many runs of one and the same request can be found again.
	maxAlike = 256
	// retryGrace is how long a request that is marked as a retry waits for the
	// news that its first connection has closed.
	retryGrace = 2 * time.Second
)

// alike lists the runs of one request, oldest first. There are several when a
// client samples the same prompt many times at once.
type alike struct {
	V    int      `json:"v"`
	Runs []string `json:"runs"`
}

func (r *Run) alikeName() string { return "runs-of/" + r.fingerprint() }

func decodeAlike(raw []byte) (list alike, err error) {
	if raw != nil {
		err = store.Unmarshal("a list of runs", raw, format, &list)
	}
	return list, err
}

// list lets a repeat find the run's record, and drops the runs that were seen to have none.
func (r *Run) list(ctx context.Context) error {
	lifetime := r.req.Key.Profile.Limits.RequestTimeout + repeatWindow
	seen := r.seen.Load()
	if seen == nil {
		seen = &seenAlike{}
	}
	return store.UpdateFrom(ctx, r.runner.Store, r.scope.Key, r.alikeName(), seen.raw, func(old []byte) ([]byte, time.Duration, error) {
		list, err := decodeAlike(old)
		if err != nil {
			return nil, 0, err
		}
		runs := slices.DeleteFunc(list.Runs, func(id string) bool { return id == r.id || slices.Contains(seen.gone, id) })
		next, err := encode(alike{format, append(runs[max(len(runs)+1-maxAlike, 0):], r.id)})
		return next, lifetime, err
	})
}

// seenAlike is what findRepeat has read.
type seenAlike struct {
	raw  []byte
	gone []string
}

// findRepeat returns a run of the same request that has no client, or nil. One
// that seems to have a client may have lost its replica instead, so it is
// watched until it either shows life for longer than grace, or runs out.
func (r *Run) findRepeat(ctx context.Context, grace time.Duration) (*record, error) {
	values, err := r.runner.Store.Get(ctx, r.scope.Key, r.alikeName())
	if err != nil {
		return nil, err
	}
	list, err := decodeAlike(values[0])
	if err != nil {
		return nil, err
	}
	seen := &seenAlike{raw: values[0]}
	defer r.seen.Store(seen)
	doubtful := slices.DeleteFunc(list.Runs, func(id string) bool {
		_, here := r.runner.attached.Load(id)
		return id == r.id || here && grace == 0
	})

	firstSeen, pause := map[string]time.Time{}, newPoll()
	for len(doubtful) > 0 {
		records, err := r.runner.load(ctx, r.scope.Key, doubtful...)
		if err != nil {
			return nil, err
		}
		var still []string
		for i, rec := range records {
			if rec == nil || rec.Aborted {
				seen.gone = append(seen.gone, doubtful[i])
				continue
			}
			until := rec.awaitedUntil()
			if !until.After(time.Now()) {
				return rec, nil
			}
			if firstSeen[rec.ID].IsZero() {
				firstSeen[rec.ID] = until
			}
			if !until.After(firstSeen[rec.ID].Add(grace)) {
				still = append(still, rec.ID)
			}
		}
		if doubtful = still; len(doubtful) == 0 {
			break
		}
		if err := pause.Wait(ctx); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

func newPoll() *retry.Backoff {
	return &retry.Backoff{First: 5 * time.Millisecond, Max: 200 * time.Millisecond}
}

// errSpokenFor says that the run that was found is no longer there to be joined.
var errSpokenFor = errors.New("the run has gone, or has another client")

// rejoin waits for the run that the request repeats. It returns its record once
// that has Ended, or once this run has taken it to lead it; nil if there is none.
func (r *Run) rejoin(connection context.Context) (*record, error) {
	ctx, handle, err := r.runner.Control.Begin(connection, r.scope.Key)
	if err != nil {
		return nil, err
	}
	defer handle.End()

	if r.req.Once != "" {
		if err := r.admitOnce(ctx); err != nil {
			return nil, err
		}
		return r.follow(ctx, r.id)
	}
	var grace time.Duration
	if r.req.Retry {
		grace = retryGrace
	}
	for {
		found, err := r.findRepeat(ctx, grace)
		if found == nil || err != nil {
			return nil, err
		}
		if rec, err := r.follow(ctx, found.ID); !errors.Is(err, errSpokenFor) {
			return rec, err
		}
	}
}

// follow is the client of the run id until that has ended, or needs a leader.
func (r *Run) follow(ctx context.Context, id string) (rec *record, err error) {
	own, holder, pause := r.id, rand.Text(), newPoll()
	for joined := false; ; joined = true {
		rec, err = updateRecord(ctx, r.runner.Store, r.scope.Key, id, nil, func(rec *record) (*record, error) { return r.join(rec, holder, joined) })
		if errors.Is(err, errSpokenFor) {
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
	case rec == nil && r.req.Once != "":
		rec = r.newRecord()
	case rec == nil, !joined && !rec.Lasting && (rec.Aborted || rec.awaitedUntil().After(now)):
		return nil, errSpokenFor
	case rec.Request != r.fingerprint():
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
