package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"toolgate/internal/chat"
	"toolgate/internal/event"
	"toolgate/internal/workspace"
	"toolgate/sandbox"
)

// saveTimeout bounds the time from writing a blob to committing the checkpoint
// that refers to it, which must be less than grace.
const saveTimeout = 10 * time.Minute

const sandboxReplaced = "This is a new sandbox. The workspace has its files as of the last checkpoint, " +
	"but Python variables, the shell's folder and environment, background processes and all outside the workspace are gone."

// A desk is a claimed session with its workspace and, once needed, its sandbox.
// Requests and routes both work at one. It is not safe for concurrent use.
type desk struct {
	s      *Sessions
	caller Caller
	lease  *lease
	files  *workspace.Workspace

	sb      *sandbox.Sandbox
	used    bool           // sb was handed out since the last checkpoint
	rewound bool           // a rollback changed files since then
	start   string         // the checkpoint before the first round
	written workspace.Tree // what rounds have changed
	notices []string
}

func (s *Sessions) newDesk(c Caller, l *lease) *desk {
	r := l.read()
	d := &desk{s: s, caller: c, lease: l, written: workspace.Tree{}}
	d.files = s.workspace(r, d.commit)
	if r.Untold {
		d.tell(sandboxReplaced)
	}
	if len(r.Timeline.Checkpoints) > 0 {
		d.start = r.Timeline.Current().ID()
	}
	return d
}

func (s *Sessions) workspace(r *record, commit func(context.Context, workspace.Timeline) error) *workspace.Workspace {
	return workspace.New(r.Timeline, workspace.Options{
		Archive: s.archive(r), Session: r.UID, Quota: s.opts.Quota, Mount: r.Mount != "", Now: s.opts.Now, Commit: commit,
	})
}

// commit also asks for a sweep when the new timeline has dropped a checkpoint.
func (d *desk) commit(ctx context.Context, t workspace.Timeline) error {
	r, now := d.lease.read(), d.s.opts.Now()
	if len(t.Checkpoints) <= len(r.Timeline.Checkpoints) && r.SweepAt.Before(now) {
		r.SweepAt = now.Add(grace).UTC()
		if err := d.s.sweepAt(ctx, r.Key, r.Family, r.SweepAt); err != nil {
			return err
		}
	}
	return d.lease.commit(ctx, func(next *record) { next.Timeline, next.SweepAt = t, r.SweepAt })
}

// sandbox returns one that is in step with the session, ready for a round.
func (d *desk) sandbox(ctx context.Context) (*sandbox.Sandbox, error) {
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

// checkpoint saves what has happened since the sandbox was handed out.
func (d *desk) checkpoint(ctx context.Context, cause workspace.Cause) (changed bool, err error) {
	if !d.used || d.sb == nil {
		return false, nil
	}
	changed, d.used, d.rewound = d.rewound, false, false
	saved, err := d.save(ctx, cause)
	switch {
	case errors.Is(err, workspace.ErrQuota):
		return true, fmt.Errorf("%w, and are lost if the sandbox is replaced: %w", ErrNotSaved, err)
	case errors.Is(err, sandbox.ErrGone):
		return false, fmt.Errorf("%w, because the sandbox died; the next one has the files as they were before this round", ErrNotSaved)
	}
	return changed || saved != nil, err
}

func (d *desk) save(ctx context.Context, cause workspace.Cause) (*workspace.Saved, error) {
	ctx, cancel := detach(ctx, saveTimeout)
	defer cancel()
	saved, err := d.files.Save(ctx, d.sb, cause)
	if err != nil {
		return nil, d.distrust(err)
	}
	return saved, d.note(ctx, saved)
}

func (d *desk) rollback(ctx context.Context, id string) (workspace.Rewind, error) {
	if d.caller.Workspace.ReadOnly {
		return workspace.Rewind{}, fmt.Errorf("%w: the workspace is read-only", workspace.ErrNoCheckpoint)
	}
	rewind, err := d.rewind(ctx, id)
	if errors.Is(err, workspace.ErrQuota) && !d.files.Mount {
		// What is too large to save goes with its sandbox, which undoes that round.
		d.discard()
		d.rewound = true
		d.tell("The files that were over the quota are gone, and cannot be brought back.")
		rewind, err = d.rewind(ctx, cmp.Or(id, d.files.Current().ID()))
	}
	if err != nil {
		return rewind, err
	}
	d.rewound = d.rewound || len(rewind.Changed) > 0
	for _, saved := range rewind.Saved {
		if err := d.note(ctx, saved); err != nil {
			return rewind, err
		}
	}
	return rewind, d.emit(ctx, event.Rollback{To: rewind.To, Changed: len(rewind.Changed)})
}

func (d *desk) rewind(ctx context.Context, id string) (workspace.Rewind, error) {
	sb, err := d.sandbox(ctx)
	if err != nil {
		return workspace.Rewind{}, err
	}
	ctx, cancel := detach(ctx, saveTimeout)
	defer cancel()
	rewind, err := d.files.Rollback(ctx, sb, id)
	if err != nil {
		return rewind, d.distrust(err)
	}
	return rewind, nil
}

// note takes stock of a new checkpoint, if there is one.
func (d *desk) note(ctx context.Context, saved *workspace.Saved) error {
	if saved == nil {
		return nil
	}
	if saved.Cause == workspace.Round {
		for name, entry := range saved.Changes {
			d.written[name] = entry
		}
	} else if len(d.written) == 0 && saved.Cause != workspace.Rollback {
		d.start = saved.ID()
	}
	return d.emit(ctx, event.Checkpoint{ID: saved.ID(), Changed: saved.Changed, Bytes: saved.Bytes})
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

// close makes a last change to the record, and lets go of everything.
func (d *desk) close(ctx context.Context, change func(*record)) error {
	d.putDown()
	defer d.lease.mount.unlock(ctx)
	defer d.lease.abandon()
	ctx, cancel := detach(ctx, storeTimeout)
	defer cancel()
	return d.lease.release(ctx, func(r *record) {
		r.Untold = slices.Contains(d.notices, sandboxReplaced)
		change(r)
	})
}

func (d *desk) tell(notice string) {
	if !slices.Contains(d.notices, notice) {
		d.notices = append(d.notices, notice)
	}
}

func (d *desk) takeNotice() string {
	notice := strings.Join(d.notices, "\n")
	d.notices = nil
	return notice
}

func (d *desk) emit(ctx context.Context, e event.Event) error {
	r := d.lease.read()
	return d.s.opts.Events.Emit(ctx, event.Scope{Key: r.Key, User: r.User, Request: d.caller.Request, Session: r.UID}, e)
}
