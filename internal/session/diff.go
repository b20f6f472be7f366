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
	Before *File  `json:"before"` // nil if it was added
	After  *File  `json:"after"`  // nil if it was removed
	// Diff is a unified diff. Binary and large files have none.
	Diff string `json:"diff,omitempty"`
}

// Diff compares a checkpoint with the one kept before it, for at most 500 paths.
func (s *Session) Diff(ctx context.Context, checkpoint string) ([]Change, error) {
	archive := s.s.archive(s.rec)
	timeline, err := archive.Unfold(ctx, s.rec.Timeline)
	if err != nil {
		return nil, err
	}
	all, at := timeline.Checkpoints, timeline.Index(checkpoint)
	if at < 0 {
		return nil, chat.Invalid("checkpoint", "the session has no checkpoint %.40q; it may no longer be kept", checkpoint)
	}
	after, err := archive.Tree(ctx, all[at])
	if err != nil {
		return nil, err
	}
	var before workspace.Tree
	if at > 0 {
		if before, err = archive.Tree(ctx, all[at-1]); err != nil {
			return nil, err
		}
	}
	paths := before.ChangesTo(after).Paths()
	changes, left := make([]Change, min(len(paths), maxChanges)), int64(maxDiffTotal)
	for i := range changes {
		name := paths[i]
		old, now := before[name], after[name]
		changes[i] = Change{Path: name, Before: describeIfThere(name, old), After: describeIfThere(name, now)}
		if old.SHA256 == now.SHA256 || max(old.Size, now.Size) > maxDiffFile || old.Size+now.Size > left {
			continue
		}
		left -= old.Size + now.Size
		if changes[i].Diff, err = unified(ctx, archive, name, old, now); err != nil {
			return nil, err
		}
	}
	return changes, nil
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
