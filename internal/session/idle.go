package session

import (
	"context"

	"toolgate/internal/event"
	"toolgate/internal/workspace"
	"toolgate/sandbox"
)

// saveOnEviction returns what saves the work of background processes before the pool
// destroys an idle sandbox.
func (s *Sessions) saveOnEviction(key, uid string) func(context.Context, *sandbox.Sandbox) {
	return func(ctx context.Context, sb *sandbox.Sandbox) {
		ctx, cancel := context.WithTimeout(ctx, saveTimeout)
		defer cancel()
		if err := s.saveIdle(ctx, key, uid, sb); err != nil {
			s.opts.Log.Warn("an idle sandbox was put away with its last checkpoint, not its latest files", "session", uid, "error", err)
		}
	}
}

// saveIdle takes no claim, which would make an arriving request fork. It writes
// only if the record is still as it was read, so such a request simply wins.
func (s *Sessions) saveIdle(ctx context.Context, key, uid string, sb *sandbox.Sandbox) error {
	r, err := s.record(ctx, key, uid)
	if err != nil || r == nil || r.Holder != "" || r.Mount != "" || !s.released.inStep(sb, r) {
		return err
	}
	files := s.workspace(r, func(ctx context.Context, t workspace.Timeline) error {
		r.Timeline = t
		r.followTimeline()
		swapped, err := s.opts.Store.Swap(ctx, key, recordName(uid), r.raw, encode(r), s.opts.TTL)
		if err == nil && !swapped {
			return ErrBusy
		}
		return err
	})
	saved, err := files.Save(ctx, sb, workspace.Idle)
	if saved == nil || err != nil {
		return err
	}
	return s.opts.Events.Emit(ctx, event.Scope{Key: key, User: r.User, Session: uid},
		event.Checkpoint{ID: saved.ID(), Changed: saved.Changed, Bytes: saved.Bytes})
}
