package run

import (
	"context"
	"errors"
	"slices"
	"time"

	"toolgate/internal/retry"
	"toolgate/internal/store"
)

const (
	// maxListed bounds how many runs of one and the same request can be found again.
	maxListed = 256
	// retryGrace is how long a request that is marked as a retry waits for the
	// news that its first connection has closed.
	retryGrace = 2 * time.Second
)

// A runList has the runs of one request, oldest first. There are several when a
// client samples the same prompt many times at once.
type runList struct {
	V    int      `json:"v"`
	Runs []string `json:"runs"`
}

func (r *Run) listName() string { return "runs-of/" + r.requestHash() }

func decodeRunList(raw []byte) (list runList, err error) {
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
		seen = &seenRuns{}
	}
	return store.UpdateFrom(ctx, r.runner.Store, r.scope.Key, r.listName(), seen.raw, func(old []byte) ([]byte, time.Duration, error) {
		list, err := decodeRunList(old)
		if err != nil {
			return nil, 0, err
		}
		runs := slices.DeleteFunc(list.Runs, func(id string) bool { return id == r.id || slices.Contains(seen.gone, id) })
		next, err := encode(runList{format, append(runs[max(len(runs)+1-maxListed, 0):], r.id)})
		return next, lifetime, err
	})
}

// seenRuns is what findRepeat has read.
type seenRuns struct {
	raw  []byte
	gone []string
}

// others returns the listed runs of the same request, and the list as it is stored.
func (r *Run) others(ctx context.Context) (ids []string, raw []byte, err error) {
	values, err := r.runner.Store.Get(ctx, r.scope.Key, r.listName())
	if err != nil {
		return nil, nil, err
	}
	list, err := decodeRunList(values[0])
	return slices.DeleteFunc(list.Runs, func(id string) bool { return id == r.id }), values[0], err
}

// othersHaveWork reports whether another run of the request has begun to use tools.
func (r *Run) othersHaveWork() (bool, error) {
	ctx, cancel := context.WithTimeout(context.Background(), storeTimeout)
	defer cancel()
	ids, _, err := r.others(ctx)
	if len(ids) == 0 {
		return false, err
	}
	records, err := r.runner.load(ctx, r.scope.Key, ids...)
	return slices.ContainsFunc(records, func(rec *record) bool { return rec != nil && !rec.Aborted && rec.Progress.Session != "" }), err
}

// findRepeat returns a run of the same request that has no client, or nil. One
// that seems to have a client may have lost its replica instead, so it is
// watched until it either shows life for longer than grace, or runs out.
func (r *Run) findRepeat(ctx context.Context, grace time.Duration) (*record, error) {
	ids, raw, err := r.others(ctx)
	if err != nil {
		return nil, err
	}
	seen := &seenRuns{raw: raw}
	defer r.seen.Store(seen)
	watched := slices.DeleteFunc(ids, func(id string) bool {
		_, here := r.runner.attached.Load(id)
		return here && grace == 0
	})

	firstSeen, pause := map[string]time.Time{}, newPoll()
	for len(watched) > 0 {
		records, err := r.runner.load(ctx, r.scope.Key, watched...)
		if err != nil {
			return nil, err
		}
		var still []string
		for i, rec := range records {
			if rec == nil || rec.Aborted {
				seen.gone = append(seen.gone, watched[i])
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
		watched = still
		if len(watched) == 0 {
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

// rejoin waits for the run that the request repeats. It returns its record once
// that has Ended, or once this run has taken it to lead it; nil if there is none.
func (r *Run) rejoin(connection context.Context) (*record, error) {
	ctx, handle, err := r.runner.Control.Begin(connection, r.scope.Key)
	if err != nil {
		return nil, err
	}
	defer handle.End()

	if r.keyed {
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
		if rec, err := r.follow(ctx, found.ID); !errors.Is(err, errNotJoinable) {
			return rec, err
		}
	}
}
