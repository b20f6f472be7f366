package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"toolgate/internal/event"
	"toolgate/internal/workspace"
	"toolgate/sandbox"
)

// saveTimeout bounds the time from writing a blob to committing the checkpoint
// that refers to it, which must be less than grace.
const saveTimeout = 10 * time.Minute

// checkpoint saves what has happened since the sandbox was handed out.
func (d *desk) checkpoint(ctx context.Context, cause workspace.Cause) (changed bool, err error) {
	if !d.used || d.sb == nil {
		return false, nil
	}
	changed, d.used, d.rewound = d.rewound, false, false
	saved, err := d.save(ctx, cause)
	switch {
	case errors.Is(err, workspace.ErrQuota):
		return true, fmt.Errorf("%w, and are lost if the sandbox is replaced: %w", ErrNotSaved, err)
	case errors.Is(err, sandbox.ErrGone):
		return false, fmt.Errorf("%w, because the sandbox died; the next one has the files as they were before this round", ErrNotSaved)
	}
	return changed || saved != nil, err
}

func (d *desk) save(ctx context.Context, cause workspace.Cause) (*workspace.Saved, error) {
	ctx, cancel := detach(ctx, saveTimeout)
	defer cancel()
	saved, err := d.files.Save(ctx, d.sb, cause)
	if err != nil {
		return nil, d.distrust(err)
	}
	return saved, d.note(ctx, saved)
}

func (d *desk) rollback(ctx context.Context, id string) (workspace.Rewind, error) {
	if d.caller.Workspace.ReadOnly {
		return workspace.Rewind{}, fmt.Errorf("%w: the workspace is read-only", workspace.ErrNoCheckpoint)
	}
	rewind, err := d.rewind(ctx, id)
	if errors.Is(err, workspace.ErrQuota) && !d.files.Mount {
		// What is too large to save goes with its sandbox, which undoes that round.
		d.discard()
		d.rewound = true
		d.tell("The files that were over the quota are gone, and cannot be brought back.")
		rewind, err = d.rewind(ctx, cmp.Or(id, d.files.Current().ID()))
	}
	if err != nil {
		return rewind, err
	}
	d.rewound = d.rewound || len(rewind.Changed) > 0
	for _, saved := range rewind.Saved {
		if err := d.note(ctx, saved); err != nil {
			return rewind, err
		}
	}
	return rewind, d.emit(ctx, event.Rollback{To: rewind.To, Changed: len(rewind.Changed)})
}

func (d *desk) rewind(ctx context.Context, id string) (workspace.Rewind, error) {
	sb, err := d.sandbox(ctx)
	if err != nil {
		return workspace.Rewind{}, err
	}
	ctx, cancel := detach(ctx, saveTimeout)
	defer cancel()
	rewind, err := d.files.Rollback(ctx, sb, id)
	if err != nil {
		return rewind, d.distrust(err)
	}
	return rewind, nil
}

// note takes stock of a new checkpoint, if there is one.
func (d *desk) note(ctx context.Context, saved *workspace.Saved) error {
	if saved == nil {
		return nil
	}
	if saved.Cause == workspace.Round {
		for name, entry := range saved.Changes {
			d.written[name] = entry
		}
	} else if len(d.written) == 0 && saved.Cause != workspace.Rollback {
		d.start = saved.ID()
	}
	return d.emit(ctx, event.Checkpoint{ID: saved.ID(), Changed: saved.Changed, Bytes: saved.Bytes})
}
