package session

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"
)

// awaitOpen claims the session that find reads, once nobody else has it.
func (s *Sessions) awaitOpen(ctx context.Context, c Caller, mount *mountLock, find func() (*record, error), change func(*record)) (l *live, err error) {
	err = s.await(ctx, func() (bool, error) {
		r, err := find()
		if err != nil {
			return false, err
		}
		l, err = s.open(ctx, c, r, mount, change)
		return l != nil, err
	})
	return l, err
}

// openNamed waits for the session that the caller knows by id, or creates it.
func (s *Sessions) openNamed(ctx context.Context, c Caller, id string, mount *mountLock, change func(*record)) (*live, error) {
	return s.awaitOpen(ctx, c, mount, func() (*record, error) {
		r, err := s.lookUp(ctx, c.Key, c.User, id)
		if r == nil || r.User != c.User {
			r = s.newRecord(c, id)
		}
		return r, err
	}, change)
}

// open claims r and lists it. It returns nil if someone else was quicker, which
// cannot happen to a new session without a name.
func (s *Sessions) open(ctx context.Context, c Caller, r *record, mount *mountLock, change func(*record)) (*live, error) {
	held, err := s.take(ctx, r, mount, func(next *record) {
		if !next.hasWorkspaceOf(c) {
			next.resetWorkspace(c, s.opts.Now())
			next.Epoch++
		}
		change(next)
	})
	if held == nil {
		return nil, err
	}
	return s.newLive(c, held), s.register(ctx, held.read(), r.Entries == 0)
}

// register comes before a session's first blob, so that none is ever forgotten.
func (s *Sessions) register(ctx context.Context, r *record, isNew bool) error {
	ctx, cancel := detach(ctx, storeTimeout)
	defer cancel()
	var writes errgroup.Group
	if isNew {
		writes.Go(func() error { return s.opts.Store.Put(ctx, "", ownerName(r.UID), encode(owner{format, r.Key}), 0) })
		writes.Go(func() error { return s.joinFamily(ctx, r) })
	}
	listed := s.opts.Store.Index(ctx, "", recentIndex, member(r.UID, r.Key), r.Updated.UnixMicro())
	return errors.Join(listed, writes.Wait())
}
