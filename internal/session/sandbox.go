package session

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"toolgate/internal/chat"
	"toolgate/internal/event"
	"toolgate/internal/workspace"
	"toolgate/sandbox"
)

const sandboxReplaced = "This is a new sandbox. The workspace has its files as of the last checkpoint, " +
	"but Python variables, the shell's folder and environment, background processes and all outside the workspace are gone."

// sandbox returns one that is in step with the session, ready for a round. A
// death often shows only at the first use, so that is worth a second try.
func (d *desk) sandbox(ctx context.Context) (*sandbox.Sandbox, error) {
	sb, err := d.prepare(ctx)
	if errors.Is(err, sandbox.ErrGone) {
		sb, err = d.prepare(ctx)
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

func (d *desk) prepare(ctx context.Context) (*sandbox.Sandbox, error) {
	if d.lease.lost() {
		return nil, ErrClaimLost
	}
	if d.sb != nil && isGone(d.sb) {
		d.discard()
	}
	filled := false
	if d.sb == nil {
		var err error
		if filled, err = d.acquire(ctx); err != nil {
			return nil, err
		}
	}
	if d.files.Mount && !d.caller.Workspace.ReadOnly && !d.used && !filled {
		if _, err := d.save(ctx, workspace.Outside); err != nil {
			return nil, unprotected(err)
		}
	}
	d.used = !d.caller.Workspace.ReadOnly
	return d.sb, nil
}

// unprotected refuses to let tools loose on a mount that could not be rolled back.
func unprotected(err error) error {
	if !errors.Is(err, workspace.ErrQuota) {
		return err
	}
	return &chat.Error{Status: http.StatusServiceUnavailable, Code: "sandbox_unavailable",
		Message: "no tool runs in a mounted folder that cannot be saved first: " + err.Error(), Cause: err}
}

// acquire takes the session's live sandbox, unless that is stale, or else fills a new one.
func (d *desk) acquire(ctx context.Context) (filled bool, err error) {
	began, r, pool := time.Now(), d.lease.read(), d.s.opts.Pool
	claim := sandbox.Claim{
		Session: r.berth(), Owner: r.Key, Share: d.caller.Share, Mount: r.Mount, ReadOnly: r.ReadOnly,
		PutAway: d.s.putAway(r.Key, r.UID),
	}
	sb, fresh, err := pool.Acquire(ctx, claim)
	if err == nil && !fresh && !d.s.shelf.inStep(sb, r) {
		pool.Discard(claim.Session)
		pool.Release(sb)
		sb, fresh, err = pool.Acquire(ctx, claim)
	}
	if err != nil {
		return false, err
	}
	if d.sb = sb; !fresh {
		return false, nil
	}
	if err := d.fill(ctx); err != nil {
		d.discard()
		return false, unprotected(err)
	}
	source := "cold"
	switch {
	case r.Sandbox != "":
		source = "restored"
		// A sandbox that only PUT has used held nothing that the model could miss.
		if r.Entries > 0 || r.ForkedFrom != "" || d.used {
			d.tell(sandboxReplaced)
		}
	case sb.Warm():
		source = "warm"
	}
	return true, d.emit(ctx, event.SandboxAcquired{Source: source, Duration: time.Since(began)})
}

func (d *desk) fill(ctx context.Context) error {
	if !d.caller.Workspace.ReadOnly {
		ctx, cancel := context.WithTimeout(ctx, saveTimeout)
		defer cancel()
		saved, err := d.files.Fill(ctx, d.sb)
		if err != nil {
			return err
		}
		if err := d.note(ctx, saved); err != nil {
			return err
		}
	}
	return d.lease.commit(ctx, func(r *record) { r.Sandbox = d.sb.ID() })
}

// distrust gives up a sandbox that err may have left out of step.
func (d *desk) distrust(err error) error {
	if !errors.Is(err, workspace.ErrQuota) && !errors.Is(err, workspace.ErrNoCheckpoint) {
		d.discard()
	}
	return err
}

func (d *desk) discard() {
	if d.sb != nil {
		d.s.opts.Pool.Discard(d.lease.read().berth())
		d.putDown()
	}
}

func (d *desk) putDown() {
	if d.sb != nil {
		d.s.shelf.put(d.sb, d.files.Current().Manifest)
		d.s.opts.Pool.Release(d.sb)
		d.sb = nil
	}
}
