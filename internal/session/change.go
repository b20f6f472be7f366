package session

import (
	"cmp"
	"context"
	"errors"

	"toolgate/internal/chat"
	"toolgate/internal/workspace"
)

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
			l.tellModel("Since your last tool call, the user or an operator has rolled back the workspace, so edits that you made may be gone. " + rewind.String())
		}
		return err
	})
	if errors.Is(err, workspace.ErrNoCheckpoint) || errors.Is(err, workspace.ErrQuota) {
		return rewind, chat.Invalid("checkpoint", "%v", err)
	}
	return rewind, err
}

// change is betweenTurns for a session that exists.
func (s *Session) change(ctx context.Context, c Caller, work func(*live) error) error {
	find := func() (*record, error) { return s.s.existing(ctx, s.Key, s.UID) }
	return s.s.betweenTurns(ctx, c, func(mount *mountLock) (*live, error) {
		return s.s.awaitOpen(ctx, c, mount, find, func(*record) {})
	}, work)
}

// betweenTurns does work on a session's files between its turns.
func (s *Sessions) betweenTurns(ctx context.Context, c Caller, open func(*mountLock) (*live, error), work func(*live) error) error {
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
	return cmp.Or(err, closed)
}
