package session

import (
	"context"
	"errors"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"toolgate/internal/chat"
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
	st := t.nextState(answer, open)
	if err := t.storeTurn(ctx, st, answer); err != nil {
		return err
	}
	turn := st.Turns[len(st.Turns)-1]
	err := l.close(ctx, func(r *record) {
		t.saveCounters(r)
		r.Head, r.Turns, r.Unfinished, r.Start = turn.ID, st.Number, false, l.start
		r.Timeline = r.Timeline.Pin(st.Number)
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
	st := t.parent
	st.V, st.Number, st.Checkpoint, st.Sandbox = format, r.Turns+1, r.Timeline.Current().N, r.Sandbox
	st.Turns = history.Fit(append(slices.Clip(st.Turns), turn), t.req.HistoryTokens)
	st.Totals, st.Outside = t.Totals(), t.Outside()
	t.mu.Lock()
	defer t.mu.Unlock()
	st.Notes = maps.Clone(t.notes)
	return st
}

// storeTurn writes the blobs, which nothing points to until the head moves.
func (t *Turn) storeTurn(ctx context.Context, st state, answer chat.Message) error {
	name, err := t.nextEntry(ctx)
	if err != nil {
		return err
	}
	turn := st.Turns[len(st.Turns)-1]
	last := t.entry(turn.Open.OurHalf())
	last.Answer = &answer
	var writes errgroup.Group
	writes.Go(func() error { return t.s.putBlob(ctx, name, last) })
	writes.Go(func() error {
		return t.s.putBlob(ctx, t.claimed.blobName("turns", turn.ID), st.delta(t.parent, t.claimed.UID))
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
