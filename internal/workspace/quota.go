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

// makeRoom returns the timeline to which next can be added within the quota, given
// what would be stored if none gave way. Older checkpoints give way to newer ones.
//
// Manifests count too, but only contents can have next itself refused, since a
// guest that has kept to the quota cannot know what its manifest takes.
func (w *Workspace) makeRoom(ctx context.Context, next *state, stored int64) (Timeline, error) {
	t := w.timeline
	if len(next.tree) > maxEntries {
		return t, fmt.Errorf("%w: it has %d files and folders, and %d are allowed; remove some", ErrQuota, len(next.tree), maxEntries)
	}
	t.Stored = stored
	if stored <= w.Quota && len(t.Checkpoints) > 0 {
		return t, nil
	}
	kept := next.tree.blobs()
	if contents := kept.total(); contents > w.Quota {
		return t, w.overQuota(contents)
	}
	maps.Copy(kept, next.manifests)
	all, err := w.Archive.Unfold(ctx, t)
	if err != nil {
		return t, err
	}
	t = Timeline{Stored: kept.total()}
	near := w.current
	for _, c := range slices.Backward(all.Checkpoints) {
		s, err := w.Archive.load(ctx, c.Manifest, near)
		if errors.Is(err, ErrLost) {
			continue
		} else if err != nil {
			return t, err
		}
		if more := kept.lacking(s); len(more) == 0 || t.Stored+more.total() <= w.Quota {
			maps.Copy(kept, more)
			t.Stored += more.total()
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

func (t tally) total() (size int64) {
	for _, n := range t {
		size += n
	}
	return size
}

// lacking returns those of a checkpoint's contents and manifests that are not in t.
func (t tally) lacking(s *state) tally {
	more := s.tree.blobs()
	maps.Copy(more, s.manifests)
	maps.DeleteFunc(more, func(id string, _ int64) bool { return t[id] > 0 })
	return more
}
