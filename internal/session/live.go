package session

import (
	"context"
	"slices"
	"strings"

	"toolgate/internal/event"
	"toolgate/internal/workspace"
	"toolgate/sandbox"
)

// A live session is a claimed one, with its workspace and, once needed, its
// sandbox. Turns and routes both work in one. It is not safe for concurrent use.
type live struct {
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

func (s *Sessions) newLive(c Caller, held *lease) *live {
	r := held.read()
	l := &live{s: s, caller: c, lease: held, written: workspace.Tree{}}
	l.files = s.workspace(r, l.commit)
	if r.SandboxReplaced {
		l.tell(sandboxReplaced)
	}
	if len(r.Timeline.Checkpoints) > 0 {
		l.start = r.Timeline.Current().ID()
	}
	return l
}

func (s *Sessions) workspace(r *record, commit func(context.Context, workspace.Timeline) error) *workspace.Workspace {
	return workspace.New(r.Timeline, workspace.Options{
		Archive: s.archive(r), Session: r.UID, Quota: s.opts.Quota, Mount: r.Mount != "", Now: s.opts.Now, Commit: commit,
	})
}

// commit also asks for a sweep when the new timeline has dropped a checkpoint.
func (l *live) commit(ctx context.Context, t workspace.Timeline) error {
	r, now := l.lease.read(), l.s.opts.Now()
	if len(t.Checkpoints) <= len(r.Timeline.Checkpoints) && r.SweepAt.Before(now) {
		r.SweepAt = now.Add(grace).UTC()
		if err := l.s.sweepAt(ctx, r.Key, r.Family, r.SweepAt); err != nil {
			return err
		}
	}
	return l.lease.commit(ctx, func(next *record) { next.Timeline, next.SweepAt = t, r.SweepAt })
}

// close makes a last change to the record, and lets go of everything.
func (l *live) close(ctx context.Context, change func(*record)) error {
	l.releaseSandbox()
	defer l.lease.mount.unlock(ctx)
	defer l.lease.abandon()
	ctx, cancel := detach(ctx, storeTimeout)
	defer cancel()
	return l.lease.release(ctx, func(r *record) {
		r.SandboxReplaced = slices.Contains(l.notices, sandboxReplaced)
		change(r)
	})
}

func (l *live) tell(notice string) {
	if !slices.Contains(l.notices, notice) {
		l.notices = append(l.notices, notice)
	}
}

func (l *live) takeNotice() string {
	notice := strings.Join(l.notices, "\n")
	l.notices = nil
	return notice
}

func (l *live) emit(ctx context.Context, e event.Event) error {
	r := l.lease.read()
	return l.s.opts.Events.Emit(ctx, event.Scope{Key: r.Key, User: r.User, Request: l.caller.Request, Session: r.UID}, e)
}
