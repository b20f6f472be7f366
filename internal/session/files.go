package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"toolgate/internal/chat"
	"toolgate/internal/workspace"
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
	if errors.Is(err, workspace.ErrLost) {
		return nil, fmt.Errorf("%w; the session's are missing from the proxy's storage, or damaged, and it goes on without them", ErrNoFile)
	} else if err != nil {
		return nil, err
	}
	files := make([]File, 0, len(tree))
	for _, name := range tree.Paths() {
		if e := tree[name]; e.Kind != workspace.Unsaved {
			files = append(files, describe(name, e))
		}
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
	e := tree[path]
	var r io.ReadCloser
	if e.Kind == workspace.File {
		r, err = archive.Open(ctx, e)
	}
	switch {
	case errors.Is(err, workspace.ErrLost):
		return nil, fmt.Errorf("%w; this one is missing from the proxy's storage, or damaged", ErrNoFile)
	case r == nil:
		return nil, cmp.Or(err, ErrNoFile)
	}
	return &Content{r, path, e.Size}, nil
}

// Rollback puts the workspace back to a checkpoint, or with "" undoes the last
// round that changed it. It waits for a running request, and then fails with
// ErrBusy. The caller is the session's own key, also when an operator asks.
func (s *Session) Rollback(ctx context.Context, c Caller, checkpoint string) (rewind workspace.Rewind, err error) {
	if !s.rec.hasWorkspaceOf(c) {
		return rewind, chat.Invalid("", "the key's workspace setting has changed since this session ran, so its checkpoints no longer apply")
	}
	err = s.change(ctx, c, func(l *live) (err error) {
		rewind, err = l.rollback(ctx, checkpoint)
		// A turn that follows an unfinished one forks from before it, with files of its own.
		if r := l.lease.read(); len(rewind.Changed) > 0 && (r.Name != "" || r.Mount != "" || !r.Unfinished) {
			l.tell("Since your last tool call, the user or an operator has rolled back the workspace, so edits that you made may be gone. " + rewind.String())
		}
		return err
	})
	if errors.Is(err, workspace.ErrNoCheckpoint) || errors.Is(err, workspace.ErrQuota) {
		return rewind, chat.Invalid("checkpoint", "%v", err)
	}
	return rewind, err
}

// change is between for a session that exists.
func (s *Session) change(ctx context.Context, c Caller, work func(*live) error) error {
	return s.s.between(ctx, c, func(mount *mountLock) (l *live, err error) {
		err = s.s.await(ctx, func() (bool, error) {
			now, err := s.s.found(s.s.record(ctx, s.Key, s.UID))
			if err == nil {
				l, err = s.s.open(ctx, c, now.rec, mount, func(*record) {})
			}
			return l != nil, err
		})
		return l, err
	}, work)
}

// between does work on a session's files between its turns.
func (s *Sessions) between(ctx context.Context, c Caller, open func(*mountLock) (*live, error), work func(*live) error) error {
	mount, err := s.lockMount(ctx, c, "")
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
