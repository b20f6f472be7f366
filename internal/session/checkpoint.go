package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"toolgate/internal/event"
	"toolgate/internal/workspace"
	"toolgate/sandbox"
)

// saveTimeout bounds the time from writing a blob to committing the checkpoint
// that refers to it, which must be less than grace.
const saveTimeout = 10 * time.Minute

// checkpoint saves what has happened since the sandbox was handed out.
func (l *live) checkpoint(ctx context.Context, cause workspace.Cause) (changed bool, err error) {
	if !l.used || l.sb == nil {
		return false, l.lost
	}
	changed, l.used, l.rewound, l.lost = l.rewound, false, false, nil
	defer l.releaseIfRecalled()
	if l.unsaved {
		cause = workspace.Outside // so that no rollback undoes what may be someone else's
	}
	saved, err := l.save(ctx, cause)
	switch {
	case errors.Is(err, workspace.ErrQuota):
		return true, fmt.Errorf("%w, and are lost if the sandbox is replaced: %w", ErrNotSaved, err)
	case errors.Is(err, sandbox.ErrGone):
		return false, fmt.Errorf("%w, because the sandbox died; the next one has the files as they were before this round", ErrNotSaved)
	case err != nil: // and the sandbox has gone with it, so a second try must not seem to succeed
		l.lost = fmt.Errorf("%w, because the storage failed", ErrNotSaved)
	}
	return changed || saved != nil, err
}

func (l *live) save(ctx context.Context, cause workspace.Cause) (*workspace.Saved, error) {
	ctx, cancel := detach(ctx, saveTimeout)
	defer cancel()
	saved, err := l.files.Save(ctx, l.sb, cause)
	if err != nil {
		return nil, l.discardIfOutOfStep(err)
	}
	return saved, l.noteSaved(ctx, saved)
}

func (l *live) rollback(ctx context.Context, id string) (workspace.Rewind, error) {
	if l.caller.Workspace.ReadOnly {
		return workspace.Rewind{}, fmt.Errorf("%w: the workspace is read-only", workspace.ErrNoCheckpoint)
	}
	rewind, err := l.rewind(ctx, id)
	if errors.Is(err, workspace.ErrQuota) && !l.files.Mount {
		// What is too large to save goes with its sandbox, which undoes that round.
		l.discard()
		l.rewound = true
		l.tellModel("The files that were over the quota are gone, and cannot be brought back.")
		rewind, err = l.rewind(ctx, cmp.Or(id, l.files.Current().ID()))
	}
	if err != nil {
		return rewind, err
	}
	l.rewound = l.rewound || len(rewind.Changed) > 0
	if rewind.Notice != "" {
		l.forClient = append(l.forClient, "Rollback: "+rewind.Notice)
	}
	for _, saved := range rewind.Saved {
		if saved.Cause == workspace.Round {
			saved.Notice = "" // the rollback's notice supersedes it
		}
		if err := l.noteSaved(ctx, saved); err != nil {
			return rewind, err
		}
	}
	return rewind, l.emit(ctx, event.Rollback{To: rewind.To, Changed: len(rewind.Changed)})
}

func (l *live) rewind(ctx context.Context, id string) (workspace.Rewind, error) {
	sb, err := l.sandbox(ctx)
	if err != nil {
		return workspace.Rewind{}, err
	}
	ctx, cancel := detach(ctx, saveTimeout)
	defer cancel()
	rewind, err := l.files.Rollback(ctx, sb, id)
	return rewind, l.discardIfOutOfStep(err)
}

// noteSaved passes on a new checkpoint's notice and event, and has what gave way to it deleted. saved may be nil.
func (l *live) noteSaved(ctx context.Context, saved *workspace.Saved) error {
	if saved == nil {
		return nil
	}
	l.tellBoth(saved.Notice)
	if saved.Collect {
		r := l.lease.read()
		if err := l.s.sweep(ctx, r.Key, r.Family, l.lease.token); err != nil {
			l.s.opts.Log.WarnContext(ctx, "checkpoints that gave way are left to the collector", "session", r.UID, "error", err)
		}
	}
	if saved.Cause == workspace.Round {
		maps.Copy(l.written, saved.Changes)
	} else if len(l.written) == 0 && saved.Cause != workspace.Rollback {
		l.start = saved.ID()
	}
	return l.emit(ctx, event.Checkpoint{ID: saved.ID(), Changed: saved.Changed, Bytes: saved.Bytes})
}
