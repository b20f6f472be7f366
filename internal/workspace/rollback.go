package workspace

import (
	"cmp"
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
	// Notice names what could not be put back, and what cannot be brought back.
	Notice string `json:"notice,omitempty"`

	// Saved holds the checkpoints taken on the way.
	Saved []*Saved `json:"-"`
}

// Rollback puts a checkpoint's files back. With id "" it undoes the last round
// or rollback that changed files, and leaves later uploads alone. It adds to
// the timeline and takes nothing away, so it can itself be undone.
func (w *Workspace) Rollback(ctx context.Context, guest Guest, id string) (r Rewind, err error) {
	saved, err := w.Save(ctx, guest, Round)
	if err != nil {
		return r, err
	}
	r.Undo = w.timeline.Current().ID()
	if saved != nil {
		r.Saved = append(r.Saved, saved)
	}
	now, left := w.current.tree, omissions{}
	goal, err := w.goal(ctx, id, &r, left)
	if err != nil {
		return r, err
	}
	// Contents are read twice, so that no file makes way for one that cannot be had.
	damaged, err := w.Archive.damaged(ctx, now.ChangesTo(goal))
	if err != nil {
		return r, err
	}
	goal = goal.sparing(damaged, now)
	failed, err := w.restore(ctx, guest, now.ChangesTo(goal))
	if err != nil {
		return r, err
	}
	left.add(lost, damaged...)
	left.add(unwritable, failed...)
	goal = goal.sparing(failed, now)

	changes, gone := now.ChangesTo(goal), omissions{}
	r.Changed = append([]string{}, changes.Paths()...)
	for name := range changes {
		if reason := now[name].Omitted; reason != "" {
			gone.add(reason, name)
		}
	}
	r.Notice = strings.TrimSpace(left.sentence("These were not put back") + " " + gone.sentence("These had not been saved, and cannot be brought back"))
	if len(changes) > 0 {
		if saved, err = w.record(ctx, goal, Rollback); err != nil {
			return r, err
		}
		r.Saved = append(r.Saved, saved)
	}
	return r, nil
}

// goal returns the tree that a rollback to id should leave, and fills in r.To and r.Refused.
//
// What the checkpoint left out stays as it is. On a mount, so does what is left
// out now, since nobody could tell whose changes it holds, or undo their loss.
func (w *Workspace) goal(ctx context.Context, id string, r *Rewind, left omissions) (Tree, error) {
	all, err := w.Archive.Unfold(ctx, w.timeline)
	if err != nil {
		return nil, err
	}
	at, err := all.target(id)
	if err != nil {
		return nil, err
	}
	to, now := all.Checkpoints[at], w.current
	then, err := w.loadTarget(ctx, to)
	if err != nil {
		return nil, err
	}
	r.To = to.ID()
	var spared []string
	for _, name := range now.tree.ChangesTo(then.tree).Paths() {
		reason := then.tree.reasonFor(name)
		if w.Mount {
			reason = cmp.Or(reason, now.tree.reasonFor(name))
		}
		switch {
		case reason != "":
			left.add(reason, name)
		case now.outside[name] > to.N:
			r.Refused = append(r.Refused, name)
		default:
			continue
		}
		spared = append(spared, name)
	}
	if id == "" {
		undone, err := w.loadTarget(ctx, all.Checkpoints[at+1])
		if err != nil {
			return nil, err
		}
		spared = slices.Concat(spared, undone.tree.ChangesTo(now.tree).Paths())
	}
	return then.tree.sparing(spared, now.tree), nil
}

func (w *Workspace) loadTarget(ctx context.Context, c Checkpoint) (*state, error) {
	s, err := w.Archive.load(ctx, c.Manifest, w.current)
	if errors.Is(err, ErrLost) {
		return nil, fmt.Errorf("%w as %s any more: %w; name another", ErrNoCheckpoint, c.ID(), ErrLost)
	}
	return s, err
}

// target returns the place in the timeline of the checkpoint to go back to.
func (t Timeline) target(id string) (int, error) {
	all := t.Checkpoints
	if id == "" {
		for i := len(all) - 1; i > 0; i-- {
			if all[i].Cause == Round || all[i].Cause == Rollback {
				return i - 1, nil
			}
		}
		return 0, fmt.Errorf("%w: no round has changed any files, so there is nothing to undo", ErrNoCheckpoint)
	}
	if at := t.Index(id); at >= 0 {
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
		fmt.Fprintf(&b, "Changed: %s. To undo this, roll back to %s.", list(r.Changed, 50), r.Undo)
	}
	if len(r.Refused) > 0 {
		fmt.Fprintf(&b, "\nRefused, because someone else has changed them since: %s.", list(r.Refused, 50))
	}
	return strings.TrimSpace(b.String() + "\n" + r.Notice)
}
