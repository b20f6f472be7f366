package session

import (
	"context"
	"errors"
	"fmt"
	"time"

	"toolgate/internal/event"
	"toolgate/internal/workspace"
	"toolgate/sandbox"
)

const sandboxReplaced = "This is a new sandbox. The workspace has its files as of the last checkpoint, " +
	"but Python variables, the shell's folder and environment, background processes and all outside the workspace are gone."

// sandbox returns one that is in step with the session, ready for a round. A
// death often shows only at the first use, so that is worth a second try.
func (l *live) sandbox(ctx context.Context) (*sandbox.Sandbox, error) {
	sb, err := l.prepare(ctx)
	if errors.Is(err, sandbox.ErrGone) {
		sb, err = l.prepare(ctx)
	}
	return sb, asOutage(err)
}

// asOutage is for a dead sandbox where there is no model to tell.
func asOutage(err error) error {
	if errors.Is(err, sandbox.ErrGone) {
		return fmt.Errorf("%w: %w", sandbox.ErrUnavailable, err)
	}
	return err
}

func (l *live) prepare(ctx context.Context) (*sandbox.Sandbox, error) {
	if l.lease.lost() {
		return nil, ErrClaimLost
	}
	if l.sb != nil && isGone(l.sb) {
		l.discard()
	}
	filled := false
	if l.sb == nil {
		var err error
		if filled, err = l.acquire(ctx); err != nil {
			return nil, err
		}
	}
	if l.files.Mount && !l.caller.Workspace.ReadOnly && !l.used && !filled {
		_, err := l.save(ctx, workspace.Outside)
		if err := l.tolerateQuota(err); err != nil {
			return nil, err
		}
	}
	l.used = !l.caller.Workspace.ReadOnly
	return l.sb, nil
}

// tolerateQuota lets tools work in a mount that is too large to be saved, since
// they are a way to make it smaller. It returns any other error.
func (l *live) tolerateQuota(err error) error {
	l.unsaved = l.files.Mount && errors.Is(err, workspace.ErrQuota)
	if !l.unsaved {
		return err
	}
	l.tellBoth("The mounted folder cannot be saved, so nothing that is done to it now can be rolled back: " + err.Error())
	return nil
}

// acquire takes the session's live sandbox, unless that is stale, or else fills a new one.
func (l *live) acquire(ctx context.Context) (filled bool, err error) {
	began, r, pool := time.Now(), l.lease.read(), l.s.opts.Pool
	claim := sandbox.Claim{
		Session: r.poolName(), Owner: r.Key, Share: l.caller.Share, Mount: r.Mount, ReadOnly: r.ReadOnly,
		PutAway: l.s.putAway(r.Key, r.UID),
	}
	if l.turnLock != nil {
		claim.Recall = l.recall
	}
	sb, fresh, err := pool.Acquire(ctx, claim)
	if err == nil && !fresh && !l.s.released.inStep(sb, r) {
		pool.Discard(claim.Session)
		pool.Release(sb)
		sb, fresh, err = pool.Acquire(ctx, claim)
	}
	if err != nil {
		return false, err
	}
	l.sb, l.recalled = sb, false
	if !fresh {
		return false, nil
	}
	l.reload()
	if err := l.fill(ctx); err != nil {
		l.discard()
		return false, err
	}
	source := "cold"
	switch {
	case r.Sandbox != "":
		source = "restored"
		// A sandbox that only PUT has used held nothing that the model could miss.
		if r.Entries > 0 || r.ForkedFrom != "" || l.used {
			l.tellModel(sandboxReplaced)
		}
	case sb.Warm():
		source = "warm"
	}
	return true, l.emit(ctx, event.SandboxAcquired{Source: source, Duration: time.Since(began)})
}

func (l *live) fill(ctx context.Context) error {
	if !l.caller.Workspace.ReadOnly {
		ctx, cancel := context.WithTimeout(ctx, saveTimeout)
		defer cancel()
		saved, err := l.files.Fill(ctx, l.sb)
		if err := l.tolerateQuota(err); err != nil {
			return err
		}
		if err := l.noteSaved(ctx, saved); err != nil {
			return err
		}
	}
	return l.lease.commit(ctx, func(r *record) { r.Sandbox = l.sb.ID() })
}

// recall gives the sandbox back to the pool: now, or after the round that is using it.
func (l *live) recall(_ context.Context, sb *sandbox.Sandbox) {
	l.turnLock.Lock()
	defer l.turnLock.Unlock()
	if l.sb == sb {
		l.recalled = true
		l.releaseIfRecalled()
	}
}

func (l *live) releaseIfRecalled() {
	if l.recalled && !l.used {
		l.releaseSandbox()
	}
}

// discardIfOutOfStep gives up a sandbox that err may have left unlike its checkpoint, and returns err.
func (l *live) discardIfOutOfStep(err error) error {
	if err != nil && !errors.Is(err, workspace.ErrQuota) && !errors.Is(err, workspace.ErrNoCheckpoint) {
		l.discard()
	}
	return err
}

func (l *live) discard() {
	if l.sb != nil {
		l.s.opts.Pool.Discard(l.lease.read().poolName())
		l.releaseSandbox()
	}
}

func (l *live) releaseSandbox() {
	if l.sb != nil {
		l.s.released.put(l.sb, l.files.Current().Manifest)
		l.s.opts.Pool.Release(l.sb)
		l.sb = nil
	}
}
