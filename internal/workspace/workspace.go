package workspace

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"strings"
	"time"

	"toolgate/sandbox"
)

// StopGrace is how long processes get to finish writing before the last checkpoint.
const StopGrace = 2 * time.Second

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
	// Room, if set, says how many more bytes may be stored. Files beyond that are left out.
	Room func(context.Context) int64
	// Seed, if set, finds what the first checkpoint of a mount can build on, or nil.
	Seed func(context.Context) (*Seed, error)
}

// A Workspace keeps a timeline in step with a sandbox, whose guest measures
// changes against the current checkpoint. It has one rule: what a checkpoint
// holds can be restored, and what it leaves out is named.
//
// After any error but ErrQuota and ErrNoCheckpoint the two may disagree, and the
// sandbox must be given up. A Workspace is not safe for concurrent use.
type Workspace struct {
	Options
	timeline Timeline
	current  *state // read on first use
	lost     bool   // the current checkpoint could not be read, and counts as empty
}

// New returns the workspace whose checkpoints so far are t. It reads nothing.
func New(t Timeline, o Options) *Workspace { return &Workspace{Options: o, timeline: t} }

// Saved describes a new checkpoint.
type Saved struct {
	Checkpoint
	Changes Tree
	Bytes   int64  // of contents that were stored for it
	Notice  string // what the model and the client must be told, if anything
	// Collect says that the quota holds only once the blobs that no checkpoint refers to are deleted.
	Collect bool
}

// Current returns the newest checkpoint.
func (w *Workspace) Current() Checkpoint { return w.timeline.Current() }

// Tree returns the current checkpoint's tree, which must not be changed.
func (w *Workspace) Tree(ctx context.Context) (Tree, error) {
	if w.current == nil {
		s, err := w.Archive.load(ctx, w.timeline.Current().Manifest, nil)
		if errors.Is(err, ErrLost) {
			s, w.lost = &state{}, true
		} else if err != nil {
			return nil, err
		}
		w.current = s
	}
	return w.current.tree, nil
}

// Save takes a checkpoint, or returns nil if nothing has changed.
func (w *Workspace) Save(ctx context.Context, guest Guest, cause Cause) (*Saved, error) {
	tree, err := w.Tree(ctx)
	if err != nil {
		return nil, err
	}
	if len(w.timeline.Checkpoints) == 0 {
		cause = Start // of a mount that was too large until now
	}
	saved, err := w.newBatch(ctx, guest, tree).save(ctx, cause)
	if err == nil && len(w.timeline.Checkpoints) > foldAt { // a fork's, or one of format 1
		err = w.commit(ctx, w.newOrigin(), w.timeline)
	}
	return saved, err
}

// SaveLast is Save for a sandbox that is about to be destroyed. It stops the
// processes first, and stores again whatever has gone missing from the blobs.
func (w *Workspace) SaveLast(ctx context.Context, guest Guest) (*Saved, error) {
	if err := guest.Stop(ctx, StopGrace); err != nil {
		return nil, err
	}
	w.current, w.lost = nil, false // what counts now is whether it can still be read
	tree, err := w.Tree(ctx)
	if err != nil {
		return nil, err
	}
	b := w.newBatch(ctx, guest, tree)
	if err := b.shunMissing(ctx); err != nil {
		return nil, err
	}
	return b.save(ctx, Idle)
}

func (b *batch) shunMissing(ctx context.Context) error {
	missing, err := b.Archive.missing(ctx, b.base)
	if err != nil || len(missing) == 0 {
		return err
	}
	return b.shun(ctx, missing)
}

func (b *batch) save(ctx context.Context, cause Cause) (saved *Saved, err error) {
	first, wasLost := cause == Start, b.lost
	tree, timeline, bytes, err := b.prepare(ctx, first)
	if err != nil {
		b.out.keepOnly(ctx, nil)
		return nil, err
	}
	collect := !first && timeline.Stored < b.timeline.Stored+bytes
	if first || wasLost || b.differ() {
		if saved, err = b.record(ctx, timeline, b.out.origin, tree, cause); err != nil {
			return nil, err
		}
		saved.Bytes, saved.Collect, saved.Notice = bytes, collect, b.notice(saved.Changes, wasLost && !first)
	}
	return saved, b.acknowledge(ctx)
}

// acknowledge moves the guest's baseline to what has been recorded.
func (b *batch) acknowledge(ctx context.Context) error {
	if len(b.changes) == 0 {
		return nil
	}
	var omitted []sandbox.Entry
	for name, e := range b.changes {
		if e.Omitted != "" {
			omitted = append(omitted, e.forGuest(name))
		}
	}
	return b.guest.AcknowledgeScan(ctx, omitted)
}

// prepare stores the contents of the next tree, and returns it with the timeline
// that has room for it, and the bytes that it adds.
func (b *batch) prepare(ctx context.Context, first bool) (tree Tree, t Timeline, added int64, err error) {
	if err := b.gather(ctx); err != nil || len(b.changes) == 0 && !first {
		return b.base, b.timeline, 0, err
	}
	tree, added = b.base.with(b.changes), b.out.keepOnly(ctx, b.changes)
	// A pack that is partly out of use may be all that keeps a workspace over its
	// quota. And a seed's must not keep what the seed's session alone had.
	if first || b.timeline.Stored+added > b.Quota && (tally{}).cost(tree) > b.Quota {
		if slack := tree.slackPacks(); len(slack) > 0 {
			if err := errors.Join(b.shun(ctx, slack), b.gather(ctx)); err != nil {
				return nil, t, 0, err
			}
			tree, added = b.base.with(b.changes), b.out.keepOnly(ctx, b.changes)
		}
	}
	t, err = b.makeRoom(ctx, tree.relinked(), added)
	return tree, t, added, err
}

// differ reports whether the changes are more than new stamps.
func (b *batch) differ() bool {
	for name, e := range b.changes {
		if old := b.base[name]; !old.Same(e) || old.stored != e.stored {
			return true
		}
	}
	return false
}

func (w *Workspace) notice(changes Tree, wasLost bool) string {
	opening := "These were not saved, and are lost if the sandbox is replaced"
	if w.Mount {
		opening = "These are not saved in checkpoints, so rollback won't touch them"
	}
	notice := changes.omissions().sentence(opening)
	if wasLost {
		notice = "Earlier checkpoints are missing from the proxy's storage, or damaged. The workspace's files were not harmed, and have been saved again. " + notice
	}
	return strings.TrimSpace(notice)
}

// record commits a checkpoint of tree, whose contents are all stored.
func (w *Workspace) record(ctx context.Context, t Timeline, origin string, tree Tree, cause Cause) (*Saved, error) {
	changes := w.current.tree.ChangesTo(tree)
	c := Checkpoint{N: w.timeline.Current().N + 1, At: w.Now().UnixMilli(), Cause: cause, Changed: len(changes), Manifest: origin}
	next := *w.current
	next.tree = tree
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
	if err := w.commit(ctx, origin, t.add(c)); err != nil {
		return nil, err
	}
	w.current, w.lost = &next, false
	return &Saved{Checkpoint: c, Changes: changes}, nil
}

func (w *Workspace) commit(ctx context.Context, origin string, t Timeline) error {
	t, err := w.Archive.fold(ctx, origin, t)
	if err == nil {
		err = w.Commit(ctx, t)
	}
	if err == nil {
		w.timeline = t
	}
	return err
}

func (w *Workspace) newOrigin() string { return w.Session + "/" + strings.ToLower(rand.Text()[:13]) }
