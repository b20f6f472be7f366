package session

import (
	"context"
	"slices"
	"strings"

	"toolgate/internal/event"
	"toolgate/internal/workspace"
	"toolgate/sandbox"
)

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
