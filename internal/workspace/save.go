package workspace

import (
	"context"
	"errors"
	"strings"
	"time"

	"toolgate/sandbox"
)

// StopGrace is how long processes get to finish writing before the last checkpoint.
const StopGrace = 2 * time.Second

// Saved describes a new checkpoint.
type Saved struct {
	Checkpoint
	Changes Tree
	Bytes   int64  // of contents that were stored for it
	Notice  string // what the model and the client must be told, if anything
	// Collect says that the quota holds only once the blobs that no checkpoint refers to are deleted.
	Collect bool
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
		err = w.setTimeline(ctx, w.newOrigin(), w.timeline)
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
	if err := b.replaceMissing(ctx); err != nil {
		return nil, err
	}
	return b.save(ctx, Idle)
}

func (b *batch) save(ctx context.Context, cause Cause) (*Saved, error) {
	tree, added, err := b.store(ctx, cause == Start)
	if err != nil {
		b.out.keepOnly(ctx, nil)
		return nil, err
	}
	saved, err := b.commit(ctx, tree, added, cause)
	if err != nil {
		return nil, err
	}
	return saved, b.acknowledge(ctx)
}

// commit makes a checkpoint of a tree for which added bytes were stored, or returns nil if nothing has changed.
func (b *batch) commit(ctx context.Context, tree Tree, added int64, cause Cause) (*Saved, error) {
	first := cause == Start
	if !first && !b.lost && !b.differ() {
		return nil, nil
	}
	d := b.draft(b.out.origin, tree.relinked(), cause)
	stored := b.timeline.Stored + added + d.manifestSize()
	timeline, err := b.makeRoom(ctx, &d.state, stored)
	if err != nil {
		b.out.keepOnly(ctx, nil)
		return nil, err
	}
	d.Bytes, d.Collect, d.Notice = added, !first && timeline.Stored < stored, b.notice(d.Changes, b.lost && !first)
	return b.add(ctx, timeline, d)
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

// store stores the contents of the next tree, and returns it with the bytes that it adds.
func (b *batch) store(ctx context.Context, first bool) (tree Tree, added int64, err error) {
	if err := b.gather(ctx); err != nil || len(b.changes) == 0 && !first {
		return b.base, 0, err
	}
	tree, added = b.base.with(b.changes), b.out.keepOnly(ctx, b.changes)
	// A pack that is partly out of use may be all that keeps a workspace over its
	// quota. And a seed's must not keep what the seed's session alone had.
	if first || b.timeline.Stored+added > b.Quota && tree.blobs().total() > b.Quota {
		if slack := tree.slackPacks(); len(slack) > 0 {
			if err := errors.Join(b.replace(ctx, slack), b.gather(ctx)); err != nil {
				return nil, 0, err
			}
			tree, added = b.base.with(b.changes), b.out.keepOnly(ctx, b.changes)
		}
	}
	return tree, added, nil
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
