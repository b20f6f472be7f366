package session

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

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
	t.live.turnLock = &t.work
	t.live.forModel = slices.DeleteFunc(t.live.forModel, func(notice string) bool { return slices.Contains(t.told, notice) })
	if t.parent.lost {
		t.live.forClient = append(t.live.forClient, historyLost)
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
	req := t.req
	switch {
	case req.Name != "":
		t.live, err = t.s.openNamed(ctx, req.Caller, req.Name, mount, t.beginTurn)
		if err != nil {
			return err
		}
		return t.catchUp(ctx, t.live.lease.read())
	case req.Chat != "" && t.found == nil:
		return t.startChat(ctx, mount)
	case req.Chat != "" && !t.found.isOf(req.Chat):
		return t.fork(ctx, mount)
	case t.found == nil:
		t.live, err = t.s.open(ctx, req.Caller, t.s.newRecord(req.Caller, ""), mount, t.beginTurn)
		return err
	}
	// The first try rests on Begin's read. An eviction or a route may have written since.
	r := t.found
	for tries := 0; tries < 3 && r != nil && r.Head == t.from && !r.Unfinished && !r.claimed(t.s.opts.Now()); tries++ {
		t.live, err = t.s.open(ctx, req.Caller, r, mount, t.beginTurn)
		if t.live != nil || err != nil {
			return err
		}
		if r, err = t.s.record(ctx, req.Key, r.UID); err != nil {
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
		if err := t.continueFrom(ctx, r, r.Head); err != nil {
			return err
		}
	}
	t.found, t.base, t.outside = found, r.Totals, r.Outside
	return nil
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
