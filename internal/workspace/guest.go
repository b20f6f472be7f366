package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"toolgate/sandbox"
)

// Guest is the part of a *sandbox.Sandbox that checkpoints use.
type Guest interface {
	Restore(ctx context.Context, changes []sandbox.Entry, open func(sandbox.Entry) (io.ReadCloser, error)) error
	Stop(ctx context.Context, grace time.Duration) error
	Scan(ctx context.Context, o sandbox.ScanOptions, visit func(sandbox.Entry, []byte) error) error
	Acknowledge(ctx context.Context, entries []sandbox.Entry) error
	AcknowledgeScan(ctx context.Context, instead []sandbox.Entry) error
	Open(ctx context.Context, path string) (io.ReadCloser, error)
	Freeze(ctx context.Context) (thaw func(), err error)
}

var (
	fromGuest = map[sandbox.Kind]Kind{sandbox.File: File, sandbox.Dir: Folder, sandbox.Symlink: Symlink, sandbox.Omitted: Unsaved}
	toGuest   = map[Kind]sandbox.Kind{File: sandbox.File, Folder: sandbox.Dir, Symlink: sandbox.Symlink, "": sandbox.Removed}
)

// scan visits what has changed since the guest's baseline, or with full all there is, with the contents of small files.
func (w *Workspace) scan(ctx context.Context, guest Guest, full bool, visit func(name string, e Entry, contents []byte) error) error {
	options := sandbox.ScanOptions{Quota: w.Quota, Inline: smallFile, Full: full}
	if w.Mount {
		options.Ignore, options.Keep = true, []string{"outputs", "uploads"}
	}
	err := guest.Scan(ctx, options, func(e sandbox.Entry, contents []byte) error {
		if e.Kind == sandbox.Removed {
			return visit(e.Path, Entry{}, nil)
		}
		entry := Entry{Kind: fromGuest[e.Kind], Mode: e.Mode, Size: e.Size, SHA256: e.SHA256, Target: e.Target, Link: e.Link, Omitted: e.Reason}
		if w.Mount {
			entry.stamp = e.Stamp
		}
		return visit(e.Path, entry, contents)
	})
	if errors.Is(err, sandbox.ErrTooLarge) {
		return fmt.Errorf("%w (sessions.quota): %w", ErrQuota, err)
	}
	return err
}

// restore applies changes, and returns the paths that the sandbox could not take.
func (w *Workspace) restore(ctx context.Context, guest Guest, changes Tree) (failed []string, err error) {
	paths := changes.Paths()
	files := w.Archive.newReader(ctx, changes, paths)
	defer files.close()
	entries := make([]sandbox.Entry, len(paths))
	for i, name := range paths {
		entries[i] = changes[name].forGuest(name)
	}
	err = guest.Restore(ctx, entries, func(e sandbox.Entry) (io.ReadCloser, error) { return files.open(changes[e.Path]) })
	if partial, ok := errors.AsType[*sandbox.RestoreError](err); ok {
		return partial.Paths, nil
	}
	return nil, err
}

func (t Tree) forGuest() []sandbox.Entry {
	entries := make([]sandbox.Entry, 0, len(t))
	for name, e := range t {
		entries = append(entries, e.forGuest(name))
	}
	return entries
}

func (e Entry) forGuest(name string) sandbox.Entry {
	if e.Omitted != "" {
		return sandbox.Entry{Path: name, Kind: sandbox.Omitted, Reason: e.Omitted}
	}
	return sandbox.Entry{Path: name, Kind: toGuest[e.Kind], Mode: e.Mode, Size: e.Size, SHA256: e.SHA256, Target: e.Target, Link: e.Link, Stamp: e.stamp}
}
