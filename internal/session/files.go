package session

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"toolgate/internal/blob"
	"toolgate/internal/chat"
	"toolgate/internal/workspace"
	"toolgate/sandbox"
)

// A File is a path in a workspace.
type File struct {
	Path   string         `json:"path"`
	Type   workspace.Kind `json:"type"`
	Size   int64          `json:"size"`
	Mode   string         `json:"mode"` // in octal
	SHA256 string         `json:"sha256,omitempty"`
	Target string         `json:"target,omitempty"`
}

func describe(name string, e workspace.Entry) File {
	return File{name, e.Kind, e.Size, fmt.Sprintf("%04o", e.Mode.Perm()), e.SHA256, e.Target}
}

// Files lists the last checkpoint by path. It needs no sandbox.
func (s *Session) Files(ctx context.Context) ([]File, error) {
	tree, err := s.s.archive(s.rec).Tree(ctx, s.rec.Timeline.Current())
	if err != nil {
		return nil, err
	}
	files := make([]File, 0, len(tree))
	for _, name := range tree.Paths() {
		files = append(files, describe(name, tree[name]))
	}
	return files, nil
}

// OpenFile opens a regular file of the last checkpoint, or returns ErrNoFile.
// It follows no symlink.
func (s *Session) OpenFile(ctx context.Context, path string) (*Content, error) {
	return s.open(ctx, s.rec.Timeline.Current(), path)
}

func (s *Session) open(ctx context.Context, c workspace.Checkpoint, path string) (*Content, error) {
	archive := s.s.archive(s.rec)
	tree, err := archive.Tree(ctx, c)
	if err != nil {
		return nil, err
	}
	e := tree[path]
	if e.Kind != workspace.File {
		return nil, ErrNoFile
	}
	r, err := archive.Open(ctx, e)
	if errors.Is(err, blob.ErrNotFound) {
		return nil, ErrNoFile
	} else if err != nil {
		return nil, err
	}
	return &Content{r, path, e.Size}, nil
}

// PutFile writes a file and takes a checkpoint. If the caller has no session of
// that id, it creates one of that name. A file that does not fit is workspace.ErrQuota.
func (s *Sessions) PutFile(ctx context.Context, c Caller, id, path string, data []byte) (File, error) {
	if err := checkName(id); err != nil {
		return File{}, err
	}
	if !workspace.ValidPath(path) {
		return File{}, chat.Invalid("path", `the path must be relative to the workspace, without "." or ".." in it`)
	}
	if c.Workspace.ReadOnly {
		return File{}, chat.Invalid("", "this key's workspace is read-only")
	}
	if r, err := s.lookUp(ctx, c.Key, c.User, id); err != nil {
		return File{}, err
	} else if r != nil {
		c.User = r.User
	}
	var file File
	err := s.between(ctx, c, func(mount *mountLock) (*live, error) {
		return s.openNamed(ctx, c, id, mount, func(*record) {})
	}, func(l *live) (err error) {
		file, err = l.put(ctx, path, data)
		return err
	})
	return file, err
}

func (l *live) put(ctx context.Context, path string, data []byte) (File, error) {
	sb, err := l.sandbox(ctx)
	if err != nil {
		return File{}, err
	}
	switch err := sb.WriteFile(ctx, sandbox.Path{Name: path, Deny: l.caller.DenyPaths}, bytes.NewReader(data), int64(len(data))); {
	case err == nil:
	case ctx.Err() != nil, errors.Is(err, sandbox.ErrGone):
		return File{}, err
	default:
		return File{}, chat.Invalid("path", "%v", err)
	}
	if _, err := l.save(ctx, workspace.Upload); errors.Is(err, workspace.ErrQuota) {
		l.discard() // and the file with it
		return File{}, err
	} else if err != nil {
		return File{}, err
	}
	tree, err := l.files.Tree(ctx)
	return describe(path, tree[path]), err
}

// Rollback puts the workspace back to a checkpoint, or with "" undoes the last
// round that changed it. It waits for a running request, and then fails with
// ErrBusy. The caller is the session's own key, also when an operator asks.
func (s *Session) Rollback(ctx context.Context, c Caller, checkpoint string) (rewind workspace.Rewind, err error) {
	if !s.rec.hasWorkspaceOf(c) {
		return rewind, chat.Invalid("", "the key's workspace setting has changed since this session ran, so its checkpoints no longer apply")
	}
	err = s.s.between(ctx, c, func(mount *mountLock) (l *live, err error) {
		err = s.s.await(ctx, func() (bool, error) {
			now, err := s.s.found(s.s.record(ctx, s.Key, s.UID))
			if err == nil {
				l, err = s.s.open(ctx, c, now.rec, mount, func(*record) {})
			}
			return l != nil, err
		})
		return l, err
	}, func(l *live) (err error) {
		rewind, err = l.rollback(ctx, checkpoint)
		return err
	})
	if errors.Is(err, workspace.ErrNoCheckpoint) || errors.Is(err, workspace.ErrQuota) {
		return rewind, chat.Invalid("checkpoint", "%v", err)
	}
	return rewind, err
}

// between does work on a session's files between its turns.
func (s *Sessions) between(ctx context.Context, c Caller, open func(*mountLock) (*live, error), work func(*live) error) error {
	mount, err := s.lockMount(ctx, c)
	if err != nil {
		return err
	}
	defer mount.unlock(ctx)
	l, err := open(mount)
	if l == nil {
		return err
	}
	if err == nil {
		err = asOutage(work(l))
	}
	closed := l.close(ctx, (*record).followTimeline)
	if err != nil {
		return err
	}
	return closed
}
