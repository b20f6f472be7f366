package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"

	"toolgate/sandbox"
)

// Guest is the part of a *sandbox.Sandbox that checkpoints use.
type Guest interface {
	Snapshot(ctx context.Context, quota int64) ([]sandbox.Entry, error)
	Acknowledge(ctx context.Context, entries []sandbox.Entry) error
	Open(ctx context.Context, path string) (io.ReadCloser, error)
	Restore(ctx context.Context, changes []sandbox.Entry, open func(sandbox.Entry) (io.ReadCloser, error)) error
}

var (
	fromGuest = map[sandbox.Kind]Kind{sandbox.File: File, sandbox.Dir: Folder, sandbox.Symlink: Symlink}
	toGuest   = map[Kind]sandbox.Kind{File: sandbox.File, Folder: sandbox.Dir, Symlink: sandbox.Symlink, "": sandbox.Removed}
)

// snapshot returns what has changed since the guest's baseline.
func (w *Workspace) snapshot(ctx context.Context, guest Guest) (Tree, error) {
	entries, err := guest.Snapshot(ctx, w.Quota)
	if errors.Is(err, sandbox.ErrTooLarge) {
		return nil, fmt.Errorf("%w (sessions.quota): %w", ErrQuota, err)
	} else if err != nil {
		return nil, err
	}
	changes := make(Tree, len(entries))
	for _, e := range entries {
		if changes[e.Path] = (Entry{}); e.Kind != sandbox.Removed {
			changes[e.Path] = Entry{Kind: fromGuest[e.Kind], Mode: e.Mode, Size: e.Size, SHA256: e.SHA256, Target: e.Target}
		}
	}
	return changes, nil
}

func (w *Workspace) restore(ctx context.Context, guest Guest, changes Tree) error {
	return guest.Restore(ctx, changes.forGuest(), func(e sandbox.Entry) (io.ReadCloser, error) {
		return w.Archive.Open(ctx, changes[e.Path])
	})
}

func (t Tree) forGuest() []sandbox.Entry {
	entries := make([]sandbox.Entry, 0, len(t))
	for _, name := range t.Paths() {
		e := t[name]
		entries = append(entries, sandbox.Entry{Path: name, Kind: toGuest[e.Kind], Mode: e.Mode, Size: e.Size, SHA256: e.SHA256, Target: e.Target})
	}
	return entries
}
