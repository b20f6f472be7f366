package session

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	"golang.org/x/sync/errgroup"

	"toolgate/internal/chat"
	"toolgate/internal/event"
	"toolgate/internal/workspace"
	"toolgate/sandbox"
)

// Claim makes this request the only writer of a session, and lands its uploads.
// A named session or a mount is waited for, and then the error is ErrBusy. Any
// other that has moved on, is in use or is spoiled is forked. Calling it again
// returns the same result.
func (c *Conversation) Claim(ctx context.Context) error {
	c.work.Lock()
	defer c.work.Unlock()
	return c.claim(ctx)
}

func (c *Conversation) claim(ctx context.Context) error {
	if c.finished || c.closed {
		return errors.New("the turn is over")
	}
	if c.desk == nil && c.claimErr == nil {
		c.claimErr = c.begin(ctx)
	}
	return c.claimErr
}

func (c *Conversation) begin(ctx context.Context) error {
	mount, err := c.s.lockMount(ctx, c.visit.Caller)
	if err != nil {
		return err
	}
	if err := c.takeSession(ctx, mount); err != nil {
		if c.desk == nil {
			mount.unlock(ctx)
		}
		return err
	}
	r := c.desk.lease.read()
	c.mu.Lock()
	c.claimed = r
	c.mu.Unlock()
	c.logged = r.Timeline.Current().N

	start := event.SessionStart{Model: c.visit.Model, Resumed: c.found != nil}
	if c.found != nil && c.found.UID != r.UID {
		start.ForkedFrom = r.ForkedFrom
	}
	if err := c.desk.emit(ctx, start); err != nil {
		return err
	}
	return c.land(ctx)
}

func (c *Conversation) takeSession(ctx context.Context, mount *mountLock) (err error) {
	v := c.visit
	switch {
	case v.Name != "":
		if c.desk, err = c.s.openNamed(ctx, v.Caller, v.Name, mount, c.beginTurn); err != nil {
			return err
		}
		return c.catchUp(ctx, c.desk.lease.read())
	case c.found == nil:
		c.desk, err = c.s.open(ctx, v.Caller, c.s.newRecord(v.Caller, ""), mount, c.beginTurn)
		return err
	}
	// The first try rests on Resume's read. A put-away or a route may have written since.
	r := c.found
	for tries := 0; tries < 3 && r != nil && r.Head == c.from && !r.Spoiled && !r.claimed(c.s.opts.Now()); tries++ {
		if c.desk, err = c.s.open(ctx, v.Caller, r, mount, c.beginTurn); c.desk != nil || err != nil {
			return err
		}
		if r, err = c.s.record(ctx, v.Key, r.UID); err != nil {
			return err
		}
	}
	return c.fork(ctx, mount)
}

// beginTurn spoils the head from the start, so that a crash needs no clean-up.
func (c *Conversation) beginTurn(r *record) {
	r.Spoiled, r.Stopped, r.Model = true, "", clip(c.visit.Model, maxName)
	if r.Title == "" {
		r.Title = title(c.messages)
	}
}

// catchUp builds on the turns that a named session finished while this one waited.
func (c *Conversation) catchUp(ctx context.Context, r *record) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	found := c.found
	if r.Head != c.from {
		if err := c.recall(ctx, r, r.Head); err != nil {
			return err
		}
	}
	c.found, c.base, c.outside = found, r.Totals, r.Outside
	return nil
}

// fork starts a session from the turn's own checkpoint and counters. A mount is
// not forked: the new session works in the folder as it now is.
func (c *Conversation) fork(ctx context.Context, mount *mountLock) error {
	v := c.visit
	parent, err := c.s.record(ctx, v.Key, c.found.UID)
	if err != nil {
		return err
	}
	if parent == nil {
		return ErrClaimLost
	}
	r := c.s.newRecord(v.Caller, "")
	r.Family, r.ForkedFrom, r.Title = parent.Family, parent.UID, parent.Title
	r.Totals, r.Outside, r.Sandbox = c.memory.Totals, c.memory.Outside, c.memory.Sandbox
	exact, inherits := true, parent.hasWorkspaceOf(v.Caller)
	if inherits {
		r.Timeline, exact = parent.Timeline.Branch(c.memory.Number, c.memory.Checkpoint)
	}
	if c.desk, err = c.s.open(ctx, v.Caller, r, mount, c.beginTurn); err != nil {
		return err
	}
	c.memory.Fingerprints = nil
	if !exact && r.Mount == "" {
		c.desk.tell("The files of this point in the conversation are no longer kept, so the workspace holds those of another checkpoint.")
	}
	// The collector now counts this session's references. What the parent still
	// has cannot have been collected before that.
	if parent, err = c.s.record(ctx, v.Key, parent.UID); err == nil && (parent == nil || inherits && !parent.Timeline.Holds(r.Timeline)) {
		return errors.Join(ErrClaimLost, c.s.delete(ctx, r))
	}
	return err
}

// openNamed waits for the session that the caller knows by id, or creates it.
func (s *Sessions) openNamed(ctx context.Context, c Caller, id string, mount *mountLock, change func(*record)) (d *desk, err error) {
	err = s.await(ctx, func() (bool, error) {
		r, err := s.lookUp(ctx, c.Key, c.User, id)
		if err != nil {
			return false, err
		}
		if r == nil || r.User != c.User {
			r = s.newRecord(c, id)
		}
		d, err = s.open(ctx, c, r, mount, change)
		return d != nil, err
	})
	return d, err
}

// open claims r and lists it. It returns nil if someone else was quicker, which
// cannot happen to a new session without a name.
func (s *Sessions) open(ctx context.Context, c Caller, r *record, mount *mountLock, change func(*record)) (*desk, error) {
	l, err := s.take(ctx, r, mount, func(next *record) {
		if !next.hasWorkspaceOf(c) {
			next.resetWorkspace(c, s.opts.Now())
			next.Epoch++
		}
		change(next)
	})
	if l == nil {
		return nil, err
	}
	d := s.newDesk(c, l)
	return d, s.register(ctx, l.read(), r.Entries == 0)
}

// register comes before a session's first blob, so that none is ever forgotten.
func (s *Sessions) register(ctx context.Context, r *record, isNew bool) error {
	ctx, cancel := detach(ctx, storeTimeout)
	defer cancel()
	var writes errgroup.Group
	if isNew {
		writes.Go(func() error { return s.opts.Store.Put(ctx, "", ownerName(r.UID), encode(owner{format, r.Key}), 0) })
		writes.Go(func() error {
			if r.Family != r.UID {
				return s.opts.Store.Index(ctx, r.Key, forksIndex(r.Family), r.UID, 0)
			}
			return s.sweepAt(ctx, r.Key, r.Family, r.Updated.Add(s.opts.TTL))
		})
	}
	listed := s.opts.Store.Index(ctx, "", recentIndex, member(r.UID, r.Key), r.Updated.UnixMicro())
	return errors.Join(listed, writes.Wait())
}

// land writes the uploads that no earlier turn has. One that the model has since
// changed or removed stays that way.
func (c *Conversation) land(ctx context.Context) error {
	d, landed := c.desk, map[string]bool{}
	maps.Copy(landed, c.memory.Uploads)
	for _, u := range c.uploads {
		if landed[u.id] {
			continue
		}
		sb, err := d.sandbox(ctx)
		if err != nil {
			return err
		}
		if err := sb.WriteFile(ctx, sandbox.Path{Name: u.path}, bytes.NewReader(u.data), int64(len(u.data))); err != nil {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			d.tell(fmt.Sprintf("The attached file %s could not be written: %v.", u.path, err))
			continue
		}
		landed[u.id] = true
	}
	_, err := d.checkpoint(ctx, workspace.Upload)
	if errors.Is(err, ErrNotSaved) {
		d.tell(err.Error())
		return nil
	}
	c.memory.Uploads = landed
	return err
}

func title(messages []chat.Message) string {
	for _, m := range messages {
		if m.Role == "user" {
			return clip(strings.Join(strings.Fields(clip(m.Text(), 1024)), " "), 120)
		}
	}
	return ""
}

func clip(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}
