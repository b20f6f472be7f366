package session

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"toolgate/internal/chat"
	"toolgate/internal/event"
)

// Claim makes this turn the only writer of a session, and lands its uploads.
// A named session or a mount is waited for, and then the error is ErrBusy. Any
// other that has moved on, is in use or has an unfinished turn is forked. Calling it again
// returns the same result.
func (t *Turn) Claim(ctx context.Context) error {
	t.work.Lock()
	defer t.work.Unlock()
	return t.claim(ctx)
}

func (t *Turn) claim(ctx context.Context) error {
	if t.finished || t.closed {
		return errors.New("the turn is over")
	}
	if t.live == nil && t.claimErr == nil {
		t.claimErr = t.start(ctx)
	}
	return t.claimErr
}

func (t *Turn) start(ctx context.Context) error {
	if err := t.s.Admit(ctx, t.req.Key, 0); err != nil {
		return err
	}
	if err := t.enter(ctx, t.takeSession); err != nil {
		return err
	}
	return t.land(ctx)
}

// enter locks the mount, has take make the turn's session live, and announces that.
func (t *Turn) enter(ctx context.Context, take func(context.Context, *mountLock) error) error {
	mount, err := t.s.lockMount(ctx, t.req.Caller, t.req.Run)
	if err != nil {
		return err
	}
	if err := take(ctx, mount); err != nil {
		if t.live == nil {
			mount.unlock(ctx)
		}
		return err
	}
	t.live.guard = &t.work
	t.live.notices = slices.DeleteFunc(t.live.notices, func(notice string) bool { return slices.Contains(t.told, notice) })
	if t.parent.lost {
		t.live.said = append(t.live.said, historyLost)
	}
	r := t.live.lease.read()
	t.mu.Lock()
	t.claimed = r
	t.mu.Unlock()
	t.logged = r.Timeline.Current().N
	t.firstStep = cmp.Or(t.firstStep, r.Entries+1)

	if err := t.markLatest(ctx, r); err != nil {
		return err
	}

	start := event.SessionStart{Model: t.req.Model, Resumed: t.found != nil}
	if t.found != nil && t.found.UID != r.UID {
		start.ForkedFrom = r.ForkedFrom
	}
	return t.live.emit(ctx, start)
}

func (t *Turn) takeSession(ctx context.Context, mount *mountLock) (err error) {
	v := t.req
	switch {
	case v.Name != "":
		if t.live, err = t.s.openNamed(ctx, v.Caller, v.Name, mount, t.beginTurn); err != nil {
			return err
		}
		return t.catchUp(ctx, t.live.lease.read())
	case v.Chat != "" && t.found == nil:
		return t.startChat(ctx, mount)
	case v.Chat != "" && !t.found.isOf(v.Chat):
		return t.fork(ctx, mount)
	case t.found == nil:
		t.live, err = t.s.open(ctx, v.Caller, t.s.newRecord(v.Caller, ""), mount, t.beginTurn)
		return err
	}
	// The first try rests on Begin's read. An eviction or a route may have written since.
	r := t.found
	for tries := 0; tries < 3 && r != nil && r.Head == t.from && !r.Unfinished && !r.claimed(t.s.opts.Now()); tries++ {
		if t.live, err = t.s.open(ctx, v.Caller, r, mount, t.beginTurn); t.live != nil || err != nil {
			return err
		}
		if r, err = t.s.record(ctx, v.Key, r.UID); err != nil {
			return err
		}
	}
	return t.fork(ctx, mount)
}

// beginTurn marks the turn as unfinished from the start, so that a crash needs no clean-up.
func (t *Turn) beginTurn(r *record) {
	r.Unfinished, r.Run, r.Stopped, r.Model = true, t.req.Run, "", clip(t.req.Model, maxName)
	if r.Title == "" {
		r.Title = cmp.Or(title(t.req.Messages), title(t.thread.Messages))
	}
	r.Chat, r.UserName = cmp.Or(t.req.Chat, r.Chat), cmp.Or(t.req.UserName, r.UserName)
	if r.Entries == 0 && r.ForkedFrom == "" {
		r.Origin = r.Timeline.Current().N
	}
}

// catchUp builds on the turns that a named session finished while this one waited.
func (t *Turn) catchUp(ctx context.Context, r *record) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	found := t.found
	if r.Head != t.from {
		if err := t.recall(ctx, r, r.Head); err != nil {
			return err
		}
	}
	t.found, t.base, t.outside = found, r.Totals, r.Outside
	return nil
}

// fork starts a session from the turn's own checkpoint and counters. A mount is
// not forked: the new session works in the folder as it now is.
func (t *Turn) fork(ctx context.Context, mount *mountLock) error {
	v := t.req
	parent, err := t.s.unfolded(ctx, v.Key, t.found.UID)
	if err != nil {
		return err
	}
	if parent == nil {
		return ErrClaimLost
	}
	exact, inherits := true, parent.hasWorkspaceOf(v.Caller)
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
		t.live.say("The files of this point in the conversation are no longer kept, so the workspace holds those of another checkpoint.")
	}
	// The collector now counts this session's references. What the parent still
	// has cannot have been collected before that.
	if parent, err = t.s.unfolded(ctx, v.Key, parent.UID); err == nil && (parent == nil || inherits && !parent.Timeline.Holds(r.Timeline)) {
		return errors.Join(ErrClaimLost, t.s.delete(ctx, r))
	}
	return err
}

// unfolded reads a session with all its checkpoints. The record is not for writing back.
func (s *Sessions) unfolded(ctx context.Context, key, uid string) (*record, error) {
	r, err := s.record(ctx, key, uid)
	if r != nil {
		r.Timeline, err = s.archive(r).Unfold(ctx, r.Timeline)
	}
	return r, err
}

// openNamed waits for the session that the caller knows by id, or creates it.
func (s *Sessions) openNamed(ctx context.Context, c Caller, id string, mount *mountLock, change func(*record)) (l *live, err error) {
	err = s.await(ctx, func() (bool, error) {
		r, err := s.lookUp(ctx, c.Key, c.User, id)
		if err != nil {
			return false, err
		}
		if r == nil || r.User != c.User {
			r = s.newRecord(c, id)
		}
		l, err = s.open(ctx, c, r, mount, change)
		return l != nil, err
	})
	return l, err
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

// joinFamily sees that the collector knows of a new session.
func (s *Sessions) joinFamily(ctx context.Context, r *record) error {
	if r.Family == r.UID {
		return s.sweepAt(ctx, r.Key, r.Family, r.Updated.Add(s.opts.TTL))
	}
	err := s.opts.Store.Index(ctx, r.Key, forksIndex(r.Family), r.UID, r.Created.UnixMicro())
	if err != nil || r.ForkedFrom != "" {
		return err
	}
	// A family with a living member has a sweep due already, which must not be put off.
	if other, err := s.relative(ctx, r, func(*record) bool { return true }); other != nil || err != nil {
		return err
	}
	return s.sweepAt(ctx, r.Key, r.Family, r.Updated.Add(min(grace, s.opts.TTL)))
}

func title(messages []chat.Message) string {
	for _, m := range messages {
		if m.Role == "user" {
			return clip(strings.Join(strings.Fields(clip(m.Words(), 1024)), " "), 120)
		}
	}
	return ""
}

func clip(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}
