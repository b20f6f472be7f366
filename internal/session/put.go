package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"

	"github.com/bmatcuk/doublestar/v4"

	"toolgate/internal/chat"
	"toolgate/internal/workspace"
	"toolgate/sandbox"
)

// PutFile writes a file of size bytes and takes a checkpoint. If the caller has no
// session of that id, it creates one of that name. A file that does not fit the
// session is workspace.ErrQuota.
func (s *Sessions) PutFile(ctx context.Context, c Caller, id, name string, r io.Reader, size int64) (File, error) {
	if err := cmp.Or(checkName(id), c.mayWrite(name)); err != nil {
		return File{}, err
	}
	if size > s.opts.Quota {
		return File{}, fmt.Errorf("%w: the file has %d bytes, and sessions.quota allows %d", workspace.ErrQuota, size, s.opts.Quota)
	}
	if err := s.Admit(ctx, c.Key, size); err != nil {
		return File{}, err
	}
	if found, err := s.lookUp(ctx, c.Key, c.User, id); err != nil {
		return File{}, err
	} else if found != nil {
		c.User = found.User
	}
	var file File
	err := s.betweenTurns(ctx, c, func(mount *mountLock) (*live, error) {
		return s.openNamed(ctx, c, id, mount, func(*record) {})
	}, func(l *live) error {
		if err := l.put(ctx, name, r, size); errors.Is(err, workspace.ErrNoRoom) {
			return cmp.Or(s.Admit(ctx, c.Key, size), fmt.Errorf("%w: %w", workspace.ErrQuota, err))
		} else if err != nil {
			return err
		}
		tree, err := l.files.Tree(ctx)
		file = describe(name, tree[name])
		if tree[name].Omitted != "" { // in a mounted folder, which has it all the same
			file = File{Path: name, Type: workspace.File, Size: size}
		}
		return err
	})
	return file, err
}

// mayWrite judges a path as it is written. Where it leads through links, the guest judges too.
func (c Caller) mayWrite(name string) error {
	switch {
	case !workspace.ValidPath(name):
		return chat.Invalid("path", `the path must be relative to the workspace, without "." or ".." in it`)
	case c.Workspace.ReadOnly:
		return chat.Invalid("", "this key's workspace is read-only")
	}
	for at := path.Join(sandbox.Workspace, name); at != "/"; at = path.Dir(at) {
		if slices.ContainsFunc(c.DenyPaths, func(glob string) bool {
			matched, err := doublestar.Match(glob, at)
			return matched || err != nil
		}) {
			return chat.Invalid("path", "%s is a path that the operator has denied", name)
		}
	}
	return nil
}

// needsSandbox reports whether a change must be made in one: in a mount, or in
// the session's live sandbox, which would otherwise be out of step.
func (l *live) needsSandbox() bool { return l.files.Mount || l.s.released.has(l.lease.read()) }

// put leaves the workspace as it was if the file cannot be saved.
func (l *live) put(ctx context.Context, name string, r io.Reader, size int64) error {
	saved, err := (*workspace.Saved)(nil), workspace.ErrNeedsSandbox
	if !l.needsSandbox() {
		l.reload()
		saved, err = l.files.Put(ctx, name, r, size, l.s.opts.Pool.Info().Limits.Workspace)
	}
	if !errors.Is(err, workspace.ErrNeedsSandbox) {
		return cmp.Or(err, l.noteSaved(ctx, saved))
	}

	sb, err := l.sandbox(ctx)
	if err != nil {
		return err
	}
	before := l.files.Current().ID() // only now, since the last sandbox may have been saved meanwhile
	switch err := sb.WriteFile(ctx, sandbox.Path{Name: name, Deny: l.caller.DenyPaths}, r, size); {
	case err == nil:
	case ctx.Err() != nil, errors.Is(err, sandbox.ErrGone):
		return err
	default:
		return chat.Invalid("path", "%v", err)
	}
	told := len(l.forModel)
	saved, err = l.save(ctx, workspace.Upload)
	if errors.Is(err, workspace.ErrQuota) {
		l.discard() // and the file with it
	}
	if saved == nil || l.files.Mount || saved.Changes[name].Omitted == "" {
		return err
	}
	l.forModel = l.forModel[:told]
	if _, err := l.rewind(ctx, before); err != nil {
		return err
	}
	if saved.Changes[name].Omitted == workspace.NoRoom {
		return workspace.ErrNoRoom
	}
	return fmt.Errorf("%w (sessions.quota); remove files, or raise the quota", workspace.ErrQuota)
}

// RemoveFile deletes a regular file and takes a checkpoint, or returns ErrNoFile.
func (s *Session) RemoveFile(ctx context.Context, c Caller, name string) error {
	if err := c.mayWrite(name); err != nil {
		return err
	}
	return s.change(ctx, c, func(l *live) (err error) {
		var guest workspace.Guest
		if l.needsSandbox() {
			if guest, err = l.sandbox(ctx); err != nil {
				return err
			}
		} else {
			l.reload()
		}
		saved, err := l.files.Remove(ctx, guest, name)
		if errors.Is(err, fs.ErrNotExist) {
			return ErrNoFile
		} else if err != nil {
			return l.discardIfOutOfStep(err)
		}
		return l.noteSaved(ctx, saved)
	})
}
