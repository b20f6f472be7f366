package workspace

import (
	"context"
	"errors"
	"slices"
	"strings"
)

// Fill brings a new sandbox into step. A disposable workspace gets the current
// checkpoint's files; if any cannot be had, a checkpoint without them is taken,
// whose Notice names them. A mount is never written to: it is saved as it is found.
func (w *Workspace) Fill(ctx context.Context, guest Guest) (*Saved, error) {
	tree, err := w.Tree(ctx)
	if err != nil {
		return nil, err
	}
	if w.Mount {
		return w.adopt(ctx, guest)
	}
	notice := ""
	if w.lost {
		if tree, notice, err = w.fallBack(ctx); err != nil {
			return nil, err
		}
	}
	missing, goal := tree.omissions(), tree.saved()
	failed, err := w.restore(ctx, guest, goal)
	if errors.Is(err, ErrLost) {
		var damaged []string
		if damaged, err = w.Archive.damaged(ctx, goal); err != nil {
			return nil, err
		}
		missing.add(lost, damaged...)
		goal = goal.sparing(damaged, nil)
		failed, err = w.restore(ctx, guest, goal)
	}
	missing.add(unwritable, failed...)
	if err != nil || len(missing) == 0 && !w.lost {
		return nil, err
	}
	saved, err := w.record(ctx, goal.sparing(failed, nil), Repair)
	if err != nil {
		return nil, err
	}
	saved.Notice = strings.TrimSpace(notice + " " + missing.sentence("These could not be restored, so they are gone, or as they were last saved"))
	return saved, nil
}

// fallBack returns the newest tree that can be read, in place of the current one.
func (w *Workspace) fallBack(ctx context.Context) (_ Tree, notice string, _ error) {
	const opening = "The workspace's last checkpoint is missing from the proxy's storage, or damaged. "
	all, err := w.Archive.Unfold(ctx, w.timeline)
	if err != nil {
		return nil, "", err
	}
	for _, c := range slices.Backward(all.Checkpoints) {
		s, err := w.Archive.load(ctx, c.Manifest, nil)
		switch {
		case errors.Is(err, ErrLost):
		case err != nil:
			return nil, "", err
		case len(s.tree) > 0:
			return s.tree, opening + "The files are those of checkpoint " + c.ID() + ", and later changes are lost.", nil
		}
	}
	return Tree{}, opening + "Its files are lost, and it starts empty.", nil
}

// A Seed is another session's checkpoint of the same mount, in the same archive.
type Seed struct {
	Checkpoint Checkpoint
	// Kept reports whether that session still has it.
	Kept func(context.Context) (bool, error)
}

// adopt saves a mount for a new guest. The guest is first told what is stored
// already, by this session or by a seed's, so that it reads only what has changed.
func (w *Workspace) adopt(ctx context.Context, guest Guest) (*Saved, error) {
	cause, base, seed := Outside, w.current.tree, (*Seed)(nil)
	if len(w.timeline.Checkpoints) == 0 {
		cause = Start
	}
	if cause == Start && w.Seed != nil {
		var err error
		if seed, err = w.Seed(ctx); seed != nil {
			base, err = w.Archive.Tree(ctx, seed.Checkpoint)
		}
		if err != nil && !errors.Is(err, ErrLost) {
			return nil, err
		}
	}
	if err := guest.Acknowledge(ctx, base.forGuest()); err != nil {
		return nil, err
	}
	b := w.newBatch(ctx, guest, base)
	if err := b.replaceMissing(ctx); err != nil {
		return nil, err
	}
	saved, err := b.save(ctx, cause)
	if err != nil || seed == nil {
		return saved, err
	}
	// The collector now counts this session's references. What the seed's session
	// still has cannot have been collected before that.
	if kept, err := seed.Kept(ctx); kept || err != nil {
		return saved, err
	}
	w.timeline, w.current = Timeline{}, &state{}
	return w.newBatch(ctx, guest, nil).save(ctx, Start)
}
