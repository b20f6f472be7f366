package session

import (
	"context"
	"errors"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"toolgate/internal/chat"
	"toolgate/internal/event"
	"toolgate/internal/workspace"
)

// SaveRound saves the counters and adds a complete round to the turn and to the
// transcript. Call it after Checkpoint.
func (c *Conversation) SaveRound(ctx context.Context, round Round) error {
	c.work.Lock()
	defer c.work.Unlock()
	if err := c.claim(ctx); err != nil {
		return err
	}
	c.count(Totals{Rounds: 1})
	c.rounds = append(c.rounds, Round{Upstream: round.Upstream, Model: round.Model, Messages: slices.Clone(round.Messages)})
	name, err := c.nextEntry(ctx)
	if err != nil {
		return err
	}
	return c.s.putBlob(ctx, name, c.entry(round))
}

// Finish stores the turn under the fingerprint of answer, which must be exactly
// what the client sees, and frees the claim. Call it before the last byte goes
// out. It does nothing for a turn that was never claimed and waits for nothing.
func (c *Conversation) Finish(ctx context.Context, answer chat.Message, open *Open) error {
	c.work.Lock()
	defer c.work.Unlock()
	if c.desk == nil && (open == nil || open.Kind == Client && len(open.ourHalf().Messages) == 0) {
		return nil
	}
	if err := c.claim(ctx); err != nil {
		return err
	}
	d := c.desk
	if _, err := d.checkpoint(ctx, workspace.Round); err != nil && !errors.Is(err, ErrNotSaved) {
		return err
	}
	if open != nil && open.Kind == Client {
		c.count(Totals{Rounds: 1}) // no SaveRound will complete it
	}
	m := c.remember(answer, open)
	if err := c.storeTurn(ctx, m, answer); err != nil {
		return err
	}
	t := m.Turns[len(m.Turns)-1]
	err := d.close(ctx, func(r *record) {
		c.saveCounters(r)
		r.Head, r.Turns, r.Spoiled, r.Start = t.ID, m.Number, false, d.start
		r.Timeline = r.Timeline.Pin(m.Number)
	})
	if err != nil {
		return err
	}
	c.finished = true
	return c.publish(ctx, t)
}

// remember returns the memory that the next turn will start from.
func (c *Conversation) remember(answer chat.Message, open *Open) memory {
	v, r := c.visit, c.desk.lease.read()
	t := turn{
		ID:          c.desk.lease.token,
		Fingerprint: fingerprint(v.Key, v.User, v.Messages, answer),
		Answer:      answerPrint(answer),
		Rounds:      c.rounds,
		Open:        open,
	}
	if waited, _ := c.waiting(); waited != nil && (len(t.Rounds) > 0 || open != nil) {
		t.Resumes = waited.ID
	}
	m := c.memory
	m.V, m.Number, m.Checkpoint, m.Sandbox = format, r.Turns+1, r.Timeline.Current().N, r.Sandbox
	m.Turns = fit(append(slices.Clip(m.Turns), t), v.HistoryTokens)
	m.Totals, m.Outside = c.Totals(), c.Outside()
	if r.Name == "" {
		m.Fingerprints = append(slices.Clip(m.Fingerprints), t.Fingerprint)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	m.Notes = maps.Clone(c.notes)
	return m
}

// storeTurn writes the blobs, which nothing points to until the head moves.
func (c *Conversation) storeTurn(ctx context.Context, m memory, answer chat.Message) error {
	name, err := c.nextEntry(ctx)
	if err != nil {
		return err
	}
	t := m.Turns[len(m.Turns)-1]
	last := c.entry(t.Open.ourHalf())
	last.Answer = &answer
	var writes errgroup.Group
	writes.Go(func() error { return c.s.putBlob(ctx, name, last) })
	writes.Go(func() error { return c.s.putBlob(ctx, c.claimed.blobName("turns", t.ID), m) })
	return writes.Wait()
}

// publish lets the next request find a turn, and spend its approval.
func (c *Conversation) publish(ctx context.Context, t turn) error {
	r, o := c.claimed, c.s.opts
	if t.Open != nil && t.Open.Kind == Approval {
		if err := o.Store.Put(ctx, r.Key, approvalName(r.UID+t.Open.Code), unspent, o.TTL); err != nil {
			return err
		}
	}
	if r.Name != "" {
		return nil
	}
	return o.Store.Put(ctx, r.Key, pointerName(t.Fingerprint), encode(pointer{format, r.UID, t.ID}), o.TTL)
}

// Close ends the request, whatever became of it; stopped is the answer's field of
// that name, or "". Without a Finish, the counters are saved and the head stays
// spoiled, so that whoever continues forks from the last finished turn.
func (c *Conversation) Close(stopped string) {
	c.work.Lock()
	defer c.work.Unlock()
	if c.closed || c.desk == nil {
		c.closed = true
		return
	}
	c.closed = true
	ctx, cancel := detach(c.ctx, storeTimeout)
	defer cancel()
	if !c.finished {
		c.giveUp(ctx, stopped)
	} else if stopped != "" {
		c.noteStop(ctx, stopped)
	}
	if c.claimed != nil {
		t := c.Totals()
		_ = c.desk.emit(ctx, event.SessionEnd{Rounds: t.Rounds, ToolCalls: t.ToolCalls, CostUSD: t.CostUSD, Stopped: stopped})
	}
}

func (c *Conversation) giveUp(ctx context.Context, stopped string) {
	d := c.desk
	if c.visit.Name == "" {
		d.discard() // nothing continues a spoiled head
	}
	err := d.close(ctx, func(r *record) {
		if c.claimed != nil {
			c.saveCounters(r)
		}
		r.Stopped, r.Start = stopped, d.start
	})
	if err != nil && !errors.Is(err, ErrClaimLost) {
		c.s.opts.Log.Warn("a session's claim could not be freed, and is left to run out", "session", d.lease.read().UID, "error", err)
	}
}

// noteStop is only for the console, so it yields to any write since Finish.
func (c *Conversation) noteStop(ctx context.Context, stopped string) {
	r := c.desk.lease.read()
	r.Stopped = stopped
	_, _ = c.s.opts.Store.Swap(ctx, r.Key, recordName(r.UID), r.raw, encode(r), c.s.opts.TTL)
}
