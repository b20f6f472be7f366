package session

import (
	"context"
	"errors"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"toolgate/internal/chat"
	"toolgate/internal/event"
	"toolgate/internal/history"
	"toolgate/internal/workspace"
)

// SaveRound saves the counters and adds a complete round to the turn and to the
// transcript. Call it after Checkpoint.
func (t *Turn) SaveRound(ctx context.Context, round history.Round) error {
	t.work.Lock()
	defer t.work.Unlock()
	if err := t.claim(ctx); err != nil {
		return err
	}
	t.count(Totals{Rounds: 1})
	t.rounds = append(t.rounds, history.Round{Upstream: round.Upstream, Model: round.Model, Messages: slices.Clone(round.Messages)})
	name, err := t.nextEntry(ctx)
	if err != nil {
		return err
	}
	return t.s.putBlob(ctx, name, t.entry(round))
}

// Finish stores the turn under the fingerprint of answer, which must be exactly
// what the client sees, and frees the claim. Call it before the last byte goes
// out. It does nothing for a turn that was never claimed and waits for nothing.
func (t *Turn) Finish(ctx context.Context, answer chat.Message, open *history.Open) error {
	t.work.Lock()
	defer t.work.Unlock()
	if t.live == nil && (open == nil || open.Kind == history.Client && len(open.OurHalf().Messages) == 0) {
		return nil
	}
	if err := t.claim(ctx); err != nil {
		return err
	}
	l := t.live
	if _, err := l.checkpoint(ctx, workspace.Round); err != nil && !errors.Is(err, ErrNotSaved) {
		return err
	}
	if open != nil && open.Kind == history.Client {
		t.count(Totals{Rounds: 1}) // no SaveRound will complete it
	}
	m := t.nextState(answer, open)
	if err := t.storeTurn(ctx, m, answer); err != nil {
		return err
	}
	turn := m.Turns[len(m.Turns)-1]
	err := l.close(ctx, func(r *record) {
		t.saveCounters(r)
		r.Head, r.Turns, r.Unfinished, r.Start = turn.ID, m.Number, false, l.start
		r.Timeline = r.Timeline.Pin(m.Number)
	})
	if err != nil {
		return err
	}
	t.finished = true
	return t.publish(ctx, turn)
}

// nextState returns the state that the next turn will start from.
func (t *Turn) nextState(answer chat.Message, open *history.Open) state {
	r := t.live.lease.read()
	turn := t.thread.Next(t.live.lease.token, t.rounds, open, answer)
	m := t.parent
	m.V, m.Number, m.Checkpoint, m.Sandbox = format, r.Turns+1, r.Timeline.Current().N, r.Sandbox
	m.Turns = history.Fit(append(slices.Clip(m.Turns), turn), t.req.HistoryTokens)
	m.Totals, m.Outside = t.Totals(), t.Outside()
	t.mu.Lock()
	defer t.mu.Unlock()
	m.Notes = maps.Clone(t.notes)
	return m
}

// storeTurn writes the blobs, which nothing points to until the head moves.
func (t *Turn) storeTurn(ctx context.Context, m state, answer chat.Message) error {
	name, err := t.nextEntry(ctx)
	if err != nil {
		return err
	}
	turn := m.Turns[len(m.Turns)-1]
	last := t.entry(turn.Open.OurHalf())
	last.Answer = &answer
	var writes errgroup.Group
	writes.Go(func() error { return t.s.putBlob(ctx, name, last) })
	writes.Go(func() error {
		return t.s.putBlob(ctx, t.claimed.blobName("turns", turn.ID), m.beyond(t.parent, t.claimed.UID))
	})
	return writes.Wait()
}

// publish lets the next request find a turn, and spend its approval.
func (t *Turn) publish(ctx context.Context, turn history.Turn) error {
	r, o := t.claimed, t.s.opts
	if turn.Open != nil && turn.Open.Kind == history.Approval {
		if err := o.Store.Put(ctx, r.Key, approvalName(r.UID+turn.Open.Code), unspent, o.TTL); err != nil {
			return err
		}
	}
	if r.Name != "" && t.req.Chat == "" {
		return nil
	}
	for _, name := range appendPointerNames(nil, t.req.Chat, turn.Fingerprint) {
		if err := o.Store.Put(ctx, r.Key, name, encode(pointer{format, history.Ref{Session: r.UID, Turn: turn.ID}}), o.TTL); err != nil {
			return err
		}
	}
	return nil
}

// Close ends the turn, whatever became of it; stopped is the answer's field of
// that name, or "". Without a Finish, the counters are saved and the turn stays
// unfinished, so that the next one forks from the last that was finished.
func (t *Turn) Close(stopped string) {
	t.work.Lock()
	defer t.work.Unlock()
	if t.live != nil && !t.closed && !t.finished && t.req.Name == "" {
		t.live.discard() // nothing will use this sandbox again
	}
	t.close(stopped)
}

// Suspend is Close for a turn that its run may Continue, so it keeps the sandbox.
func (t *Turn) Suspend() {
	t.work.Lock()
	defer t.work.Unlock()
	t.close("")
}

func (t *Turn) close(stopped string) {
	if t.closed || t.live == nil {
		t.closed = true
		return
	}
	t.closed = true
	ctx, cancel := detach(t.ctx, storeTimeout)
	defer cancel()
	if !t.finished {
		t.giveUp(ctx, stopped)
	} else if stopped != "" {
		t.noteStop(ctx, stopped)
	}
	if t.claimed != nil {
		totals := t.Totals()
		_ = t.live.emit(ctx, event.SessionEnd{Rounds: totals.Rounds, ToolCalls: totals.ToolCalls, CostUSD: totals.CostUSD, Stopped: stopped})
	}
}

func (t *Turn) giveUp(ctx context.Context, stopped string) {
	l := t.live
	for _, notice := range t.told {
		if notice != historyLost {
			l.tell(notice) // no stored turn has it
		}
	}
	err := l.close(ctx, func(r *record) {
		if t.claimed != nil {
			t.saveCounters(r)
		}
		r.Stopped, r.Start = stopped, l.start
	})
	if err != nil && !errors.Is(err, ErrClaimLost) {
		t.s.opts.Log.Warn("a session's claim could not be freed, and is left to run out", "session", l.lease.read().UID, "error", err)
	}
}

// noteStop is only for the console, so it yields to any write since Finish.
func (t *Turn) noteStop(ctx context.Context, stopped string) {
	r := t.live.lease.read()
	r.Stopped = stopped
	_, _ = t.s.opts.Store.Swap(ctx, r.Key, recordName(r.UID), r.raw, encode(r), t.s.opts.TTL)
}
