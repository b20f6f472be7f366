package run

import (
	"context"
	"time"

	"toolgate/internal/control"
	"toolgate/internal/session"
	"toolgate/internal/store"
)

// abortPatience is how long a run that has no record has to show that it was aborted.
const abortPatience = 2 * time.Second

// Aborted is what came of an Abort.
type Aborted struct {
	ID         string `json:"id"`
	Aborted    bool   `json:"aborted"`              // false if the run had ended
	Checkpoint string `json:"checkpoint,omitempty"` // from before its tools
}

// Abort stops one of a key's runs, on whichever replica. One that has failed or
// lost its replica is not continued afterwards. The error is ErrNotFound for an
// id that this key was never given.
func (r *Runner) Abort(ctx context.Context, key, id string) (Aborted, error) {
	result := Aborted{ID: id}
	if !isOwnID(key, id) {
		return result, ErrNotFound
	}
	if err := r.Control.Abort(ctx, key, id); err != nil {
		return result, err
	}
	deadline, pause := time.Now().Add(abortPatience), newPoll()
	for {
		rec, err := markAborted(ctx, r.Store, key, id)
		if rec != nil {
			result.Aborted, result.Checkpoint = rec.Aborted, rec.Progress.Checkpoint
		}
		if rec != nil || err != nil || time.Now().After(deadline) {
			return result, err
		}
		if err := pause.Wait(ctx); err != nil {
			return result, err
		}
	}
}

// AbortSession stops whatever works in a session, on whichever replica. If its
// latest run has failed or lost its replica, that is not continued afterwards.
func AbortSession(ctx context.Context, orders *control.Control, records store.Store, s *session.Session) error {
	if err := orders.Abort(ctx, s.Key, s.UID); err != nil || s.UnfinishedRun() == "" {
		return err
	}
	_, err := markAborted(ctx, records, s.Key, s.UnfinishedRun())
	return err
}

// markAborted returns the run's record, if it has one.
func markAborted(ctx context.Context, records store.Store, key, id string) (*record, error) {
	return updateRecord(store.Urgent(ctx), records, key, id, nil, func(rec *record) (*record, error) {
		if rec == nil || rec.Ended || rec.Aborted {
			return nil, store.ErrUnchanged
		}
		rec.Aborted = true
		return rec, nil
	})
}
