package session

import (
	"cmp"
	"context"
	"errors"
	"time"

	"toolgate/internal/event"
	"toolgate/internal/store"
	"toolgate/internal/workspace"
	"toolgate/sandbox"
)

// putAway returns what saves the work of background processes before the pool
// destroys a sandbox that no round is using.
func (s *Sessions) putAway(key, uid string) func(context.Context, *sandbox.Sandbox) {
	return func(ctx context.Context, sb *sandbox.Sandbox) {
		if err := s.saveLast(ctx, key, uid, sb); err != nil {
			s.opts.Log.Warn("an idle sandbox was put away with its last checkpoint, not its latest files", "session", uid, "error", err)
		}
	}
}

// saveLast takes no claim, which would make an arriving request fork.
func (s *Sessions) saveLast(ctx context.Context, key, uid string, sb *sandbox.Sandbox) error {
	r, err := s.record(ctx, key, uid)
	if err != nil || r == nil || !s.released.inStep(sb, r) {
		return err
	}
	if r.Mount != "" {
		return sb.Stop(ctx, workspace.StopGrace) // the folder keeps the files, and the next round saves them
	}
	files := s.workspace(r, func(ctx context.Context, t workspace.Timeline) error { return s.extend(ctx, r, t) })
	saved, err := files.SaveLast(ctx, sb)
	if errors.Is(err, ErrClaimLost) {
		return s.sweep(ctx, r.Key, r.Family, "") // if it was deleted meanwhile, nothing of it may stay
	}
	if saved == nil || err != nil {
		return err
	}
	if saved.Collect {
		if err := s.sweep(ctx, r.Key, r.Family, ""); err != nil {
			return err
		}
	}
	return s.opts.Events.Emit(ctx, event.Scope{Key: r.Key, User: r.User, Session: uid},
		event.Checkpoint{ID: saved.ID(), Changed: saved.Changed, Bytes: saved.Bytes})
}

// extend gives a session a timeline that has grown from that of was. A request
// that has claimed it on this replica waits in the pool for just that, so the
// write goes through its lease. One on another replica wins.
func (s *Sessions) extend(ctx context.Context, was *record, t workspace.Timeline) error {
	apply := func(r *record) error {
		if r == nil || r.UID != was.UID || r.Sandbox != was.Sandbox || r.Timeline.Current().Manifest != was.Timeline.Current().Manifest {
			return ErrClaimLost
		}
		r.V, r.Timeline = format, t.Onto(r.Timeline)
		r.followTimeline()
		return nil
	}
	name := recordName(was.UID)
	return store.Update(ctx, s.opts.Store, was.Key, name, func(old []byte) ([]byte, time.Duration, error) {
		r, err := decodeRecord(name, old)
		if err == nil {
			err = apply(r)
		}
		if err != nil {
			return nil, 0, err
		}
		held, here := s.leases.Load(r.Holder)
		if !here && r.claimed(s.opts.Now()) {
			return nil, 0, ErrBusy
		}
		// If the lease has just ended, the record has changed too, and the swap below fails.
		if here && held.(*lease).commit(ctx, func(r *record) { err = apply(r) }) == nil {
			return nil, 0, cmp.Or(err, store.ErrUnchanged)
		}
		return encode(r), s.opts.TTL, nil
	})
}
