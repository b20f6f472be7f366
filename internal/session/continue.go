package session

import (
	"context"
	"errors"
	"maps"
	"math"
	"time"

	"toolgate/internal/history"
	"toolgate/internal/workspace"
)

// A Place is where a turn keeps its work, so that its run can Continue there.
type Place struct {
	Session    string `json:"session"` // its UID
	Step       int    `json:"step"`    // the turn's first in the transcript
	Checkpoint string `json:"checkpoint,omitempty"`
}

// Place may be called from Claim on.
func (t *Turn) Place() Place {
	t.work.Lock()
	defer t.work.Unlock()
	return Place{Session: t.claimed.UID, Step: t.firstStep, Checkpoint: t.live.start}
}

// Continue is Claim for a run that has worked before. It goes back to that very
// session, with the files of its last checkpoint, and returns the rounds that
// the run completed there. The error is ErrNotFound if the session is gone.
//
// The caller must have taken the run from whoever had it, since a claim that
// they still hold is not waited for.
func (t *Turn) Continue(ctx context.Context, at Place) (rounds []history.Round, err error) {
	t.work.Lock()
	defer t.work.Unlock()
	t.firstStep = at.Step
	t.claimErr = t.enter(ctx, func(ctx context.Context, mount *mountLock) error {
		if err := t.reclaim(ctx, at.Session, mount); err != nil {
			return err
		}
		if rounds, err = t.restoreRounds(ctx); err != nil {
			return err
		}
		return t.restoreFiles(ctx, at.Checkpoint)
	})
	return rounds, t.claimErr
}

func (t *Turn) reclaim(ctx context.Context, uid string, mount *mountLock) (err error) {
	t.live, err = t.s.awaitOpen(ctx, t.req.Caller, mount, func() (*record, error) {
		r, err := t.s.existing(ctx, t.req.Key, uid)
		if err == nil && r.Run == t.req.Run {
			r.Until = time.Time{}
		}
		return r, err
	}, t.beginTurn)
	if err != nil {
		return err
	}
	r := t.live.lease.read()
	if t.req.Name != "" {
		return t.catchUp(ctx, r)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.base, t.outside = r.Totals, r.Outside
	return nil
}

// restoreRounds reads the run's steps back from the transcript. A last round
// that was interrupted gives up its step, since the run is going to complete it.
func (t *Turn) restoreRounds(ctx context.Context) (rounds []history.Round, err error) {
	r := t.live.lease.read()
	entries, err := t.s.latestEntries(ctx, r, max(r.Entries-t.firstStep+1, 0), math.MaxInt64)
	if err != nil {
		return nil, err
	}
	for i, e := range entries {
		if e.Run != t.req.Run {
			continue
		}
		for name, text := range e.Notes {
			t.SetNote(name, text)
		}
		if e.Interrupted && i == len(entries)-1 {
			t.count(Totals{Rounds: -1})
			return rounds, t.live.lease.commit(ctx, func(r *record) { r.Entries-- })
		}
		t.prompted = true
		if e.Answer == nil && !e.Interrupted {
			rounds = append(rounds, e.Round)
			t.rounds = append(t.rounds, history.Round{Upstream: e.Upstream, Model: e.Model, Messages: e.Messages})
		}
	}
	return rounds, nil
}

// restoreFiles notes that the uploads have landed, and what rounds have written since the checkpoint start.
func (t *Turn) restoreFiles(ctx context.Context, start string) error {
	landed := map[string]bool{}
	maps.Copy(landed, t.parent.Uploads)
	for _, u := range t.uploads {
		landed[u.id] = true
	}
	t.parent.Uploads = landed

	r := t.live.lease.read()
	c, err := t.s.checkpoint(ctx, r, start)
	var before workspace.Tree
	if c != nil {
		before, err = t.s.archive(r).Tree(ctx, *c)
	}
	if errors.Is(err, workspace.ErrLost) {
		return nil
	} else if c == nil || err != nil {
		return err
	}
	now, err := t.live.files.Tree(ctx)
	t.live.start, t.live.written = start, before.ChangesTo(now)
	return err
}
