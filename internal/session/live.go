package session

import (
	"context"
	"slices"
	"strings"
	"sync"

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

	// turnLock is that of the turn that works here, by which the pool can have
	// the sandbox back between rounds. It is nil for a route.
	turnLock sync.Locker

	sb        *sandbox.Sandbox
	used      bool           // sb was handed out since the last checkpoint
	recalled  bool           // the pool wants it back after that
	rewound   bool           // a rollback changed files since then
	unsaved   bool           // the mount could not be saved before this round
	lost      error          // the last checkpoint failed, and so did not save what sb had
	start     string         // the checkpoint before the first round
	written   workspace.Tree // what rounds have changed
	forModel  []string       // the notices that it has yet to be given
	forClient []string       // all of the turn's notices
}

// maxNotices and maxNotice bound what waits for the model in a record.
const maxNotices, maxNotice = 8, 4 << 10

func (s *Sessions) newLive(c Caller, held *lease) *live {
	r := held.read()
	l := &live{s: s, caller: c, lease: held, written: workspace.Tree{}, forModel: slices.Clone(r.Notices)}
	l.reload()
	if r.SandboxReplaced {
		l.tellModel(sandboxReplaced)
	}
	if len(r.Timeline.Checkpoints) > 0 {
		l.start = r.Timeline.Current().ID()
	}
	return l
}

// reload takes up the record's timeline, to which a sandbox that was put away may have added.
func (l *live) reload() { l.files = l.s.workspace(l.lease.read(), l.commit) }

func (s *Sessions) workspace(r *record, commit func(context.Context, workspace.Timeline) error) *workspace.Workspace {
	o := workspace.Options{
		Archive: s.archive(r), Session: r.UID, Quota: s.opts.Quota, Mount: r.Mount != "", Now: s.opts.Now, Commit: commit,
		Seed: func(ctx context.Context) (*workspace.Seed, error) { return s.seed(ctx, r) },
	}
	if s.opts.Guard != nil {
		o.Room = func(ctx context.Context) int64 {
			return s.opts.Guard.RoomForCheckpoint(ctx, r.Key, s.opts.Quota)
		}
	}
	return workspace.New(r.Timeline, o)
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
		waiting := slices.DeleteFunc(slices.Clone(l.forModel), func(notice string) bool { return notice == sandboxReplaced })
		r.SandboxReplaced, r.Notices = len(waiting) < len(l.forModel), waiting[max(len(waiting)-maxNotices, 0):]
		change(r)
	})
}

// tellModel keeps a notice for the next tool result or prompt.
func (l *live) tellModel(notice string) {
	notice = clip(notice, maxNotice)
	if notice != "" && !slices.Contains(l.forModel, notice) {
		l.forModel = append(l.forModel, notice)
	}
}

// tellBoth also puts it in the answer.
func (l *live) tellBoth(notice string) {
	if notice != "" {
		l.tellModel(notice)
		l.forClient = append(l.forClient, notice)
	}
}

func (l *live) takeNotice() string {
	notice := strings.Join(l.forModel, "\n")
	l.forModel = nil
	return notice
}

func (l *live) emit(ctx context.Context, e event.Event) error {
	r := l.lease.read()
	return l.s.opts.Events.Emit(ctx, event.Scope{Key: r.Key, User: r.User, Request: l.caller.Request, Session: r.UID}, e)
}
