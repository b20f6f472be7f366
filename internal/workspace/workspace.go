package workspace

import (
	"context"
	"crypto/rand"
	"maps"
	"strings"
	"time"
)

// Options describe one session's workspace.
type Options struct {
	Archive Archive
	Session string // the folder in the archive that this session writes to
	Quota   int64
	Mount   bool // the files are a host folder's, which others may change too
	Now     func() time.Time
	// Commit makes a timeline the session's. Until it has succeeded, nothing
	// relies on the blobs that were written for it.
	Commit func(context.Context, Timeline) error
}

// A Workspace keeps a timeline in step with a sandbox, whose guest measures
// changes against the current checkpoint. After any error but ErrQuota and
// ErrNoCheckpoint the two may disagree, and the sandbox must be given up.
//
// It is not safe for concurrent use.
type Workspace struct {
	Options
	timeline Timeline
	current  *state // read on first use
}

// New returns the workspace whose checkpoints so far are t. It reads nothing.
func New(t Timeline, o Options) *Workspace { return &Workspace{Options: o, timeline: t} }

// Saved describes a new checkpoint.
type Saved struct {
	Checkpoint
	Changes Tree
	Bytes   int64 // of contents that were stored for it
}

// Current returns the newest checkpoint.
func (w *Workspace) Current() Checkpoint { return w.timeline.Current() }

// Tree returns the current checkpoint's tree, which must not be changed.
func (w *Workspace) Tree(ctx context.Context) (Tree, error) {
	if w.current == nil {
		s, err := w.Archive.load(ctx, w.timeline.Current().Manifest, nil)
		if err != nil {
			return nil, err
		}
		w.current = s
	}
	return w.current.tree, nil
}

// Fill brings a new sandbox into step. A disposable workspace gets the current
// checkpoint's files. A mount is never written to: it is saved as it is found.
func (w *Workspace) Fill(ctx context.Context, guest Guest) (*Saved, error) {
	tree, err := w.Tree(ctx)
	if err != nil {
		return nil, err
	}
	if !w.Mount {
		return nil, w.restore(ctx, guest, tree)
	}
	found, err := w.snapshot(ctx, guest)
	if err != nil {
		return nil, err
	}
	for name := range tree {
		if _, there := found[name]; !there {
			found[name] = Entry{}
		}
	}
	if len(w.timeline.Checkpoints) == 0 {
		return w.save(ctx, guest, found, Start)
	}
	return w.save(ctx, guest, found, Outside)
}

// Save takes a checkpoint, or returns nil if nothing has changed.
func (w *Workspace) Save(ctx context.Context, guest Guest, cause Cause) (*Saved, error) {
	changes, err := w.snapshot(ctx, guest)
	if err != nil || len(changes) == 0 {
		return nil, err
	}
	return w.save(ctx, guest, changes, cause)
}

func (w *Workspace) save(ctx context.Context, guest Guest, reported Tree, cause Cause) (*Saved, error) {
	tree, err := w.Tree(ctx)
	if err != nil {
		return nil, err
	}
	b, err := w.plan(tree, reported)
	if err != nil {
		return nil, err
	}
	timeline, err := w.makeRoom(ctx, tree.with(b.changes), b.bytes)
	if err != nil {
		return nil, err
	}
	unsettled, err := b.store(ctx, w.Archive, guest)
	if err != nil {
		return nil, err
	}
	var saved *Saved
	if len(b.changes) > 0 || cause == Start {
		if saved, err = w.record(ctx, timeline, b.origin, b.changes, cause); err != nil {
			return nil, err
		}
		saved.Bytes = b.bytes
	}
	settled := maps.Clone(reported)
	for _, name := range unsettled {
		delete(settled, name)
	}
	return saved, guest.Acknowledge(ctx, settled.forGuest())
}

// record commits a checkpoint that differs from the current one by changes,
// whose contents are all stored.
func (w *Workspace) record(ctx context.Context, t Timeline, origin string, changes Tree, cause Cause) (*Saved, error) {
	c := Checkpoint{N: w.timeline.Current().N + 1, At: w.Now().UnixMilli(), Cause: cause, Changed: len(changes), Manifest: origin}
	next := *w.current
	next.tree = next.tree.with(changes)
	if cause == Outside {
		next.outside = make(map[string]int, len(w.current.outside)+len(changes))
		maps.Copy(next.outside, w.current.outside)
		for name := range changes {
			next.outside[name] = c.N
		}
	}
	if err := w.Archive.write(ctx, origin, &next); err != nil {
		return nil, err
	}
	t = t.add(c)
	if err := w.Commit(ctx, t); err != nil {
		return nil, err
	}
	w.timeline, w.current = t, &next
	return &Saved{Checkpoint: c, Changes: changes}, nil
}

func (w *Workspace) newOrigin() string { return w.Session + "/" + strings.ToLower(rand.Text()[:13]) }
