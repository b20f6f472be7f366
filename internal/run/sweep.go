package run

import (
	"context"
	"strings"
	"time"
)

const (
	// dueIndex holds the runs that are in the background or have blobs, by when
	// to look at them again. dueTopic says that one is due now.
	dueIndex = "run-sweeps"
	dueTopic = "run-due"

	sweepBatch = 256
)

func (r *Runner) sweepAt(ctx context.Context, key, id string, due time.Time) error {
	return r.Store.Index(ctx, "", dueIndex, id+"/"+key, due.UnixMilli())
}

// sweep looks at the runs that are due. Every replica does, which does no harm.
func (r *Runner) sweep(ctx context.Context) {
	for more := true; more && ctx.Err() == nil; {
		due, err := r.Store.Range(ctx, "", dueIndex, time.Now().UnixMilli()+1, sweepBatch)
		more = err == nil && len(due) == sweepBatch
		for _, entry := range due {
			id, key, _ := strings.Cut(entry.Member, "/")
			if err := r.sweepRun(ctx, key, id); err != nil && ctx.Err() == nil {
				r.Log.Warn("a run could not be swept; trying again later", "run", id, "error", err)
				more = false
			}
		}
	}
}

// sweepRun takes up a background run that has no leader, deletes the blobs of a
// run that has no record, and says when to come again.
func (r *Runner) sweepRun(ctx context.Context, key, id string) error {
	records, err := r.load(ctx, key, id)
	if err != nil {
		return err
	}
	now := time.Now()
	switch rec := records[0]; {
	case rec == nil:
		return r.clear(ctx, key, id)
	case rec.Background.IsZero() || rec.Ended:
		return r.sweepAt(ctx, key, id, now.Add(rec.lifetime()/10))
	case !rec.isLed(now):
		if err := r.takeUp(ctx, key, id); err != nil {
			return err
		}
	}
	return r.sweepAt(ctx, key, id, now.Add(leaseTime/2))
}

func (r *Runner) clear(ctx context.Context, key, id string) error {
	for info, err := range r.Blobs.List(ctx, blobPrefix(key, id)) {
		if err == nil {
			err = r.Blobs.Delete(ctx, info.Name)
		}
		if err != nil {
			return err
		}
	}
	return r.Store.Unindex(ctx, "", dueIndex, id+"/"+key)
}
