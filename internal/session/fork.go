package session

import (
	"context"
	"errors"
)

// fork starts a session from the turn's own checkpoint and counters. A mount is
// not forked: the new session works in the folder as it now is.
func (t *Turn) fork(ctx context.Context, mount *mountLock) error {
	req := t.req
	parent, err := t.s.unfolded(ctx, req.Key, t.found.UID)
	if err != nil {
		return err
	}
	if parent == nil {
		return ErrClaimLost
	}
	exact, inherits := true, parent.hasWorkspaceOf(req.Caller)
	r, err := t.openFork(ctx, mount, func(r *record) {
		r.Family, r.ForkedFrom, r.Origin = parent.Family, parent.UID, parent.Origin
		r.Totals, r.Outside, r.Sandbox = t.parent.Totals, t.parent.Outside, t.parent.Sandbox
		if t.from != "" {
			r.Title = parent.Title
		}
		if inherits {
			r.Timeline, exact = parent.Timeline.Branch(t.parent.Number, t.parent.Checkpoint)
		}
	})
	if err != nil {
		return err
	}
	if !exact && r.Mount == "" {
		t.live.tellBoth("The files of this point in the conversation are no longer kept, so the workspace holds those of another checkpoint.")
	}
	// The collector now counts this session's references. What the parent still
	// has cannot have been collected before that.
	if parent, err = t.s.unfolded(ctx, req.Key, parent.UID); err == nil && (parent == nil || inherits && !parent.Timeline.Holds(r.Timeline)) {
		return errors.Join(ErrClaimLost, t.s.delete(ctx, r))
	}
	return err
}

// openFork claims a fork. The first session of a chat that is a copy gets the chat's name.
func (t *Turn) openFork(ctx context.Context, mount *mountLock, inherit func(*record)) (r *record, err error) {
	names := []string{""}
	if t.req.Chat != "" && !t.chatExists {
		names = []string{t.req.Chat, ""}
	}
	for _, name := range names {
		r = t.s.newRecord(t.req.Caller, name)
		inherit(r)
		t.live, err = t.s.open(ctx, t.req.Caller, r, mount, t.beginTurn)
		if t.live != nil || err != nil {
			break
		}
	}
	return r, err
}

// unfolded reads a session with all its checkpoints. The record is not for writing back.
func (s *Sessions) unfolded(ctx context.Context, key, uid string) (*record, error) {
	r, err := s.record(ctx, key, uid)
	if r != nil {
		r.Timeline, err = s.archive(r).Unfold(ctx, r.Timeline)
	}
	return r, err
}
