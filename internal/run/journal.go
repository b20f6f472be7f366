package run

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"toolgate/internal/control"
	"toolgate/internal/store"
)

// flushEvery is how soon a background run's events reach its followers.
const flushEvery = 250 * time.Millisecond

// A journal keeps the record of the run that this replica leads, and cancels the
// run when it has been taken over, or has been without a client for too long.
// It writes nothing until a call starts or the client leaves.
type journal struct {
	run    *Run
	id     string // the run's, which changes if it goes on to follow another
	cancel context.CancelCauseFunc

	mu     sync.Mutex
	holder string
	rec    *record // as last written; nil until then
	listed bool    // a repeat can find the record
	timer  *time.Timer
	left   time.Time // when the client did
	closed bool
	abort  func() // see onAbort

	// These go into the record with its next write.
	progress progress
	round    parcel
	aborted  bool
}

// newJournal goes on with taken, a record that the run holds, or with nil starts anew.
func newJournal(r *Run, taken *record, cancel context.CancelCauseFunc) *journal {
	j := &journal{run: r, id: r.id, cancel: cancel, rec: taken}
	if taken != nil {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.holder, j.progress, j.round = taken.Holder, taken.Progress, taken.Round
		j.schedule()
	}
	return j
}

// note keeps the run's progress for the next write. A complete round ends the open one.
func (j *journal) note(p progress) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if p.Rounds > j.progress.Rounds {
		j.round = parcel{}
	}
	j.progress = p
}

func (j *journal) noteAborted() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.aborted = true
}

// onAbort has abort called once the record says so. That reaches a run whose id
// was known, and aborted, before it listened for orders.
func (j *journal) onAbort(abort func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.abort = abort
}

// hasPlace reports whether the run has work in a session.
func (j *journal) hasPlace() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.progress.Session != ""
}

func (j *journal) isHeld() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.holder != ""
}

// commit writes the open round. Unless that succeeds, no call may start.
func (j *journal) commit(ctx context.Context, r *round) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	packed, err := j.run.runner.pack(ctx, j.run.scope.Key, j.run.id, r)
	if err != nil {
		return err
	}
	j.round = packed
	if err := j.renew(); err != nil {
		return err
	}
	if j.rec.Aborted {
		return control.ErrAborted
	}
	return nil
}

// leave says that the run's own client has gone.
func (j *journal) leave() {
	j.run.runner.attached.Delete(j.id) // without waiting for a write that hangs
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.closed || !j.left.IsZero() {
		return
	}
	j.left = time.Now()
	j.run.runner.attached.Delete(j.id) // that write may have put it back
	if j.patience() == 0 && !j.run.lasting() {
		j.cancel(ErrClientGone)
		return
	}
	j.watch()
}

// patience is how long the run goes on without a client. To leave a stream is to press Stop.
func (j *journal) patience() time.Duration {
	if j.run.stream {
		return 0
	}
	return j.run.req.Key.Profile.Limits.RetryWait
}

// deadline is when a run whose own client has left is cancelled, as things stand.
func (j *journal) deadline() time.Time {
	if j.rec != nil && j.rec.Followed.After(j.left) {
		return j.rec.Followed.Add(j.patience())
	}
	return j.left.Add(j.patience())
}

// watch renews the lease, and looks at what others have written. It goes on
// after a failure: a store that comes back in time costs nothing.
func (j *journal) watch() {
	switch err := j.renew(); {
	case errors.Is(err, ErrTakenOver):
		j.cancel(err)
	case j.abort != nil && j.rec.Aborted:
		j.abort()
	case j.left.IsZero():
	case !time.Now().Before(j.deadline()):
		j.cancel(ErrClientGone)
	case !j.listed && !j.run.lasting():
		j.cancel(ErrClientGone) // a retry could not find it, and would make its calls too
	case j.isDoubtful() && !j.run.req.Retry: // a marked one has looked, and its next retry may yet follow it
		if others, _ := j.run.othersHaveWork(); others {
			j.cancel(ErrClientGone)
		}
	}
}

// isDoubtful reports whether the run was left before its first tool, and has never
// been followed. If it repeats another run, the next retry joins that one, which
// from then on looks like someone else's.
func (j *journal) isDoubtful() bool {
	return !j.left.IsZero() && !j.run.lasting() && j.progress.Session == "" && (j.rec == nil || j.rec.Followed.IsZero())
}

// admitWork keeps a doubtful run from the tools if there is work that it may repeat.
func (j *journal) admitWork() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if !j.isDoubtful() {
		return nil
	}
	if err := j.renew(); err != nil || !j.isDoubtful() { // a follower may just have come
		return err
	}
	if others, err := j.run.othersHaveWork(); !others {
		return err
	}
	return ErrClientGone
}

// renew writes the record, and sees to it that it is written again in time.
func (j *journal) renew() error {
	defer j.schedule()
	return j.write(func(rec *record) {
		rec.take(j.holder, time.Now())
		rec.Attached = j.left.IsZero() && !j.run.background
	}, j.run.lasting())
}

func (j *journal) schedule() {
	next := renewEvery
	if j.run.background && j.run.stream {
		next = flushEvery
	}
	if wait := time.Until(j.deadline()); !j.left.IsZero() && wait > 0 {
		next = min(next, wait)
	}
	if j.timer != nil {
		j.timer.Reset(next)
		return
	}
	j.timer = time.AfterFunc(next, func() {
		j.mu.Lock()
		defer j.mu.Unlock()
		if !j.closed {
			j.watch()
		}
	})
}

func (j *journal) write(change func(*record), withLog bool) (err error) {
	r := j.run
	ctx, cancel := context.WithTimeout(context.Background(), storeTimeout)
	defer cancel()
	var log page
	if withLog {
		if log, err = r.log.flush(ctx, r); err != nil {
			return err
		}
	}
	if j.holder == "" {
		j.holder = rand.Text()
	}
	rec, err := updateRecord(ctx, r.runner.Store, r.scope.Key, r.id, j.expected(), func(rec *record) (*record, error) {
		// A record that has gone may have been answered by whoever took it over.
		if isNew := rec != nil && rec.raw == nil; rec == nil || !isNew && rec.Holder != j.holder {
			return nil, ErrTakenOver
		}
		rec.Progress, rec.Round, rec.Log = j.progress, j.round, log
		rec.Aborted = rec.Aborted || j.aborted
		change(rec)
		return rec, nil
	})
	if err != nil {
		return err
	}
	j.rec = rec
	r.runner.noteAttached(rec)
	if !j.listed && !rec.Lasting && !rec.Aborted {
		err = r.list(ctx)
		j.listed = err == nil
	}
	return err
}

// expected is the record as the store should have it, which at first is not at all.
func (j *journal) expected() *record {
	if j.rec == nil {
		return j.run.newRecord()
	}
	return j.rec
}

// suspend lets go of the run, so that a repeat can continue it.
func (j *journal) suspend() { _ = j.release(false) }

// end lets go of a run whose log is complete.
func (j *journal) end() error { return j.release(true) }

func (j *journal) release(ended bool) error {
	return j.close(func() error {
		if ended {
			j.round = parcel{}
		}
		if r := j.run; r.keyed {
			r.runner.onces.add(r.scope.Key, time.Now())
		}
		return j.write(func(rec *record) {
			rec.Holder, rec.Until, rec.Attached, rec.Ended = "", time.Time{}, false, ended
		}, ended || j.run.background)
	})
}

// remove deletes the record, so that the same request makes a new run.
func (j *journal) remove() {
	_ = j.close(func() error {
		if j.holder == "" {
			return nil
		}
		r := j.run
		_, err := updateRecord(context.Background(), r.runner.Store, r.scope.Key, r.id, j.rec, func(rec *record) (*record, error) {
			if rec == nil || rec.Holder != j.holder {
				return nil, store.ErrUnchanged
			}
			return nil, nil
		})
		return err
	})
}

// close makes the last write. Should that fail, the lease runs out as after a crash.
func (j *journal) close(last func() error) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.closed {
		return nil
	}
	j.closed = true
	if j.timer != nil {
		j.timer.Stop()
		defer j.run.runner.attached.Delete(j.id)
	}
	err := last()
	if err != nil && !errors.Is(err, ErrTakenOver) {
		j.run.runner.Log.Warn("a run's record could not be closed, and is left to run out", "run", j.run.id, "error", err)
	}
	return err
}

func (r *Run) newRecord() *record {
	return &record{V: format, ID: r.id, Request: r.requestHash(), Lasting: r.lasting()}
}

func (r *Runner) noteAttached(rec *record) {
	if rec.Attached {
		r.attached.Store(rec.ID, nil)
	} else {
		r.attached.Delete(rec.ID)
	}
}
