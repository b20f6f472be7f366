package workspace

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// maxEntries bounds the memory that one workspace's tree takes in the proxy.
const maxEntries = 100_000

// ErrQuota is wrapped by the refusal to save a workspace that is too large even
// with its largest parts left out. Nothing of it is stored.
var ErrQuota = errors.New("the workspace is over its checkpoint quota")

// makeRoom returns the timeline to which tree, with added new bytes, can be
// appended within the quota. Older checkpoints give way to newer ones.
func (w *Workspace) makeRoom(ctx context.Context, tree Tree, added int64) (Timeline, error) {
	t := w.timeline
	if len(tree) > maxEntries {
		return t, fmt.Errorf("%w: it has %d files and folders, and %d are allowed; remove some", ErrQuota, len(tree), maxEntries)
	}
	t.Stored += added
	if t.Stored <= w.Quota && len(t.Checkpoints) > 0 {
		return t, nil
	}
	counted := tally{}
	if t.Stored = counted.cost(tree); t.Stored > w.Quota {
		return t, w.overQuota(t.Stored)
	}
	counted.add(tree)
	all, err := w.Archive.Unfold(ctx, t)
	if err != nil {
		return t, err
	}
	t.Checkpoints, t.Older = nil, ""
	near := w.current
	for _, c := range slices.Backward(all.Checkpoints) {
		s, err := w.Archive.load(ctx, c.Manifest, near)
		if errors.Is(err, ErrLost) {
			continue
		} else if err != nil {
			return t, err
		}
		if cost := counted.cost(s.tree); t.Stored+cost <= w.Quota {
			counted.add(s.tree)
			t.Stored += cost
			t.Checkpoints = append(t.Checkpoints, c)
		}
		near = s
	}
	slices.Reverse(t.Checkpoints)
	return t, nil
}

func (w *Workspace) overQuota(size int64) error {
	return fmt.Errorf("%w: its files take %d bytes or more, and sessions.quota allows %d; remove some, or raise the quota", ErrQuota, size, w.Quota)
}

// A tally is a set of blobs, with their sizes.
type tally map[string]int64

func (t tally) add(tree Tree) { maps.Copy(t, tree.blobs()) }

// cost is the size of those blobs of tree that are not in t.
func (t tally) cost(tree Tree) (total int64) {
	for id, size := range tree.blobs() {
		if t[id] == 0 {
			total += size
		}
	}
	return total
}
