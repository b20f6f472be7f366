package session

import (
	"bytes"
	"context"
	"io"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"

	"toolgate/internal/chat"
	"toolgate/internal/workspace"
)

const (
	maxChanges   = 500
	maxDiffFile  = 128 << 10
	maxDiffTotal = 2 << 20 // of files read for one Diff
)

// A Change is what a checkpoint did to one path.
type Change struct {
	Path   string `json:"path"`
	Before *File  `json:"before"`            // nil if it was added
	After  *File  `json:"after"`             // nil if it was removed
	Diff   string `json:"diff,omitempty"`    // unified
	NoDiff string `json:"no_diff,omitempty"` // why a file has none
}

// Diff compares a checkpoint with the one kept before it. It lists at most 500
// paths, and counts the rest.
func (s *Session) Diff(ctx context.Context, checkpoint string) (changes []Change, omitted int, err error) {
	before, after, err := s.trees(ctx, checkpoint, func(_ []workspace.Checkpoint, at int) int { return at - 1 })
	if err != nil {
		return nil, 0, err
	}
	changes, omitted = compare(before, after)
	archive, left := s.s.archive(s.rec), int64(maxDiffTotal)
	for i := range changes {
		c := &changes[i]
		switch old, now := before[c.Path], after[c.Path]; {
		case old.Kind != workspace.File && now.Kind != workspace.File:
		case old.SHA256 == now.SHA256 || old.Size+now.Size == 0:
			c.NoDiff = "its contents are empty or the same"
		case max(old.Size, now.Size) > maxDiffFile:
			c.NoDiff = "it is larger than 128 KiB"
		case old.Size+now.Size > left:
			c.NoDiff = "only the first 2 MiB of a checkpoint's files are compared"
		default:
			left -= old.Size + now.Size
			if c.Diff, err = unified(ctx, archive, c.Path, old, now); err != nil {
				return nil, 0, err
			}
			if c.Diff == "" {
				c.NoDiff = "it is binary"
			}
		}
	}
	return changes, omitted, nil
}

// Preview is Diff for what a rollback to a checkpoint would change, without the contents.
func (s *Session) Preview(ctx context.Context, checkpoint string) (changes []Change, omitted int, err error) {
	before, after, err := s.trees(ctx, checkpoint, func(all []workspace.Checkpoint, _ int) int { return len(all) - 1 })
	changes, omitted = compare(before, after)
	return changes, omitted, err
}

// trees reads the files of a checkpoint, and before it those of the one whose index other gives, if any.
func (s *Session) trees(ctx context.Context, checkpoint string, other func(all []workspace.Checkpoint, at int) int) (before, after workspace.Tree, err error) {
	archive := s.s.archive(s.rec)
	timeline, err := archive.Unfold(ctx, s.rec.Timeline)
	if err != nil {
		return nil, nil, err
	}
	all, at := timeline.Checkpoints, timeline.Index(checkpoint)
	if at < 0 {
		return nil, nil, chat.Invalid("checkpoint", "the session has no checkpoint %.40q; it may no longer be kept", checkpoint)
	}
	if after, err = archive.Tree(ctx, all[at]); err == nil && other(all, at) >= 0 {
		before, err = archive.Tree(ctx, all[other(all, at)])
	}
	return before, after, err
}

func compare(before, after workspace.Tree) (changes []Change, omitted int) {
	paths := before.ChangesTo(after).Paths()
	changes = make([]Change, min(len(paths), maxChanges))
	for i, name := range paths[:len(changes)] {
		changes[i] = Change{Path: name, Before: describeIfThere(name, before[name]), After: describeIfThere(name, after[name])}
	}
	return changes, len(paths) - len(changes)
}

func describeIfThere(name string, e workspace.Entry) *File {
	if e.Kind == "" {
		return nil
	}
	return new(describe(name, e))
}

func unified(ctx context.Context, archive workspace.Archive, name string, versions ...workspace.Entry) (string, error) {
	var texts []string
	for _, e := range versions {
		r, err := archive.Open(ctx, e)
		if err != nil {
			return "", err
		}
		data, err := io.ReadAll(r)
		_ = r.Close()
		if err != nil || !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
			return "", err
		}
		texts = append(texts, string(data))
	}
	return udiff.Unified("a/"+name, "b/"+name, texts[0], texts[1]), nil
}
