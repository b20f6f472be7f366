package workspace

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// ErrNoCheckpoint is wrapped by the refusal of a rollback that has no target.
var ErrNoCheckpoint = errors.New("no such checkpoint")

// A Rewind says what a rollback did.
type Rewind struct {
	To      string   `json:"checkpoint"`
	Undo    string   `json:"undo"` // the checkpoint that brings back what was there
	Changed []string `json:"changed"`
	Refused []string `json:"refused,omitempty"` // on a mount: changed by someone else since

	// Saved holds the checkpoints taken on the way.
	Saved []*Saved `json:"-"`
}

// Rollback puts a checkpoint's files back. With id "" it undoes the last round
// or rollback that changed files, and leaves later uploads alone. It adds to
// the timeline and takes nothing away, so it can itself be undone.
func (w *Workspace) Rollback(ctx context.Context, guest Guest, id string) (Rewind, error) {
	var r Rewind
	reported, err := w.snapshot(ctx, guest)
	if err != nil {
		return r, err
	}
	saved, err := w.save(ctx, guest, reported, Round)
	if err != nil {
		return r, err
	}
	if r.Undo = w.timeline.Current().ID(); saved != nil {
		r.Saved = append(r.Saved, saved)
	}
	goal, err := w.goal(ctx, id, &r)
	if err != nil {
		return r, err
	}
	// Files that were too busy to save are in reported alone.
	delta := w.current.tree.with(reported).ChangesTo(goal)
	r.Changed = append([]string{}, delta.Paths()...)
	if err := w.restore(ctx, guest, delta); err != nil {
		return r, err
	}
	if changes := w.current.tree.ChangesTo(goal); len(changes) > 0 {
		if saved, err = w.record(ctx, w.timeline, w.newOrigin(), changes, Rollback); err != nil {
			return r, err
		}
		r.Saved = append(r.Saved, saved)
	}
	return r, nil
}

// goal returns the tree that a rollback to id should leave, and fills in r.To and r.Refused.
func (w *Workspace) goal(ctx context.Context, id string, r *Rewind) (Tree, error) {
	at, err := w.target(id)
	if err != nil {
		return nil, err
	}
	to, now := w.timeline.Checkpoints[at], w.current
	then, err := w.Archive.load(ctx, to.Manifest, now)
	if err != nil {
		return nil, err
	}
	r.To = to.ID()
	for _, name := range now.tree.ChangesTo(then.tree).Paths() {
		if now.outside[name] > to.N {
			r.Refused = append(r.Refused, name)
		}
	}
	spared := r.Refused
	if id == "" {
		undone, err := w.Archive.load(ctx, w.timeline.Checkpoints[at+1].Manifest, now)
		if err != nil {
			return nil, err
		}
		spared = slices.Concat(spared, undone.tree.ChangesTo(now.tree).Paths())
	}
	return then.tree.sparing(spared, now.tree), nil
}

// target returns the place in the timeline of the checkpoint to go back to.
func (w *Workspace) target(id string) (int, error) {
	all := w.timeline.Checkpoints
	if id == "" {
		for i := len(all) - 1; i > 0; i-- {
			if all[i].Cause == Round || all[i].Cause == Rollback {
				return i - 1, nil
			}
		}
		return 0, fmt.Errorf("%w: no round has changed any files, so there is nothing to undo", ErrNoCheckpoint)
	}
	if at := w.timeline.Index(id); at >= 0 {
		return at, nil
	}
	var recent []string
	for _, c := range all[max(0, len(all)-20):] {
		recent = append(recent, fmt.Sprintf("%s (%s)", c.ID(), c.Cause))
	}
	return 0, fmt.Errorf("%w as %.40q; the latest are %s", ErrNoCheckpoint, id, strings.Join(recent, ", "))
}

// String tells the model what happened.
func (r Rewind) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "Rolled back to checkpoint %s. ", r.To)
	if len(r.Changed) == 0 {
		b.WriteString("No file had to change.")
	} else {
		fmt.Fprintf(&b, "Changed: %s. To undo this, roll back to %s.", list(r.Changed), r.Undo)
	}
	if len(r.Refused) > 0 {
		fmt.Fprintf(&b, "\nRefused, because someone else has changed them since: %s.", list(r.Refused))
	}
	return b.String()
}

func list(paths []string) string {
	const shown = 50
	if len(paths) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(paths[:shown], ", "), len(paths)-shown)
	}
	return strings.Join(paths, ", ")
}
