package session

import (
	"context"
	"errors"

	"toolgate/internal/event"
)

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
	wasClosed := t.closed
	t.closed = true
	if wasClosed || t.live == nil {
		return
	}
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
			l.tellModel(notice) // no stored turn has it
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
