package session

import (
	"context"
	"errors"
	"sync"

	"toolgate/internal/history"
	"toolgate/internal/workspace"
	"toolgate/sandbox"
)

// ErrNotSaved is wrapped by the errors of Checkpoint that do not end a run.
// Their text is written for the model, which must be told.
var ErrNotSaved = errors.New("the changes to the workspace were not saved")

// A Turn is one run's place in a conversation, until it is stored. The methods
// that tools use are safe for concurrent use. Whatever writes claims the session
// first, if Claim has not been called.
type Turn struct {
	s   *Sessions
	req Request
	ctx context.Context // the run's, for the values that Close's event needs

	// Begin sets these.
	thread  *history.Thread
	uploads []upload
	found   *record  // the session that it continues, as it was read; may be nil
	from    string   // the turn of found that it continues
	parent  state    // of that turn
	told    []string // the notices that its prompt carries

	chatExists bool // the chat has a session that bears its name

	// work is held across calls to the store and the sandbox.
	work      sync.Mutex
	live      *live // from Claim on
	claimErr  error
	rounds    []history.Round
	firstStep int            // of the transcript, that is this turn's
	logged    int            // the last checkpoint that the transcript mentions
	linkedAt  int            // the checkpoint that Output last read
	linked    workspace.Tree // its files
	prompted  bool
	finished  bool
	closed    bool

	// mu is only ever held briefly.
	mu       sync.Mutex
	claimed  *record // as it was at Claim
	base     Totals  // before this turn
	spent    Totals  // by this turn
	outside  bool
	notes    map[string]string
	newNotes bool // the transcript lacks them
}

// Thread is the conversation before this turn's own rounds.
func (t *Turn) Thread() *history.Thread { return t.thread }

// Ref names what a later turn continues from: this one if Finish has stored it, else its parent.
func (t *Turn) Ref() history.Ref {
	t.work.Lock()
	defer t.work.Unlock()
	switch {
	case t.finished:
		return history.Ref{Session: t.claimed.UID, Turn: t.live.lease.token}
	case t.found != nil:
		return history.Ref{Session: t.found.UID, Turn: t.from}
	}
	return history.Ref{}
}

// ID is the session's id for its own key: its name, if it has one. Before Claim,
// which may fork, it is that of the session being continued, or "".
func (t *Turn) ID() string {
	if r := t.current(); r != nil {
		return r.id()
	}
	return ""
}

// UID is like ID, but unique among all keys and end users. It is what Locate
// takes, and what Session.UID gives.
func (t *Turn) UID() string {
	if r := t.current(); r != nil {
		return r.UID
	}
	return ""
}

func (t *Turn) current() *record {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.claimed != nil {
		return t.claimed
	}
	return t.found
}

// Totals returns the session's counters, this turn's part included.
func (t *Turn) Totals() Totals {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.base.plus(t.spent)
}

func (t *Turn) count(more Totals) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.spent = t.spent.plus(more)
}

// AddCost counts the cost of an upstream call, before Claim or after.
func (t *Turn) AddCost(usd float64) { t.count(Totals{CostUSD: usd}) }

// CountCall counts one tool call.
func (t *Turn) CountCall() { t.count(Totals{ToolCalls: 1}) }

// ToolCalls is Totals().ToolCalls.
func (t *Turn) ToolCalls() int { return t.Totals().ToolCalls }

// Note returns one of the model's notes, or "". Notes are saved with the turn.
func (t *Turn) Note(name string) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.notes[name]
}

// SetNote replaces a note. The caller bounds its size.
func (t *Turn) SetNote(name, text string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.notes == nil {
		t.notes = map[string]string{}
	}
	t.notes[name], t.newNotes = text, true
}

// Outside reports whether content from outside has ever entered the session.
func (t *Turn) Outside() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.outside
}

// MarkOutside records that it has.
func (t *Turn) MarkOutside() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.outside = true
}

// saveCounters is part of every write that a turn makes.
func (t *Turn) saveCounters(r *record) { r.Totals, r.Outside = t.Totals(), t.Outside() }

// Spend uses up the code of an approval, and reports whether this call was the
// one that did. That happens outside the tree of turns, so no fork can do it
// again. It is false for a code that this session never gave out.
func (t *Turn) Spend(ctx context.Context, code string) (first bool, err error) {
	if t.found == nil {
		return false, nil
	}
	return t.s.opts.Store.Swap(ctx, t.req.Key, approvalName(t.found.UID+code), unspent, nil, 0)
}

// unspent is the record of an approval. Spending deletes it, so that one which
// has expired or been lost approves nothing.
var unspent = []byte(`{"v":1}`)

// Sandbox returns the session's live sandbox, or a new one that holds the last
// checkpoint. The turn releases it.
func (t *Turn) Sandbox(ctx context.Context) (*sandbox.Sandbox, error) {
	t.work.Lock()
	defer t.work.Unlock()
	if err := t.claim(ctx); err != nil {
		return nil, err
	}
	return t.live.sandbox(ctx)
}

// TakeNotice returns, once, what the model must learn about its sandbox.
func (t *Turn) TakeNotice() string {
	t.work.Lock()
	defer t.work.Unlock()
	if t.live == nil {
		return ""
	}
	return t.live.takeNotice()
}

// Notices returns what the client must learn about the session's data.
func (t *Turn) Notices() []string {
	t.work.Lock()
	defer t.work.Unlock()
	if t.live == nil {
		return nil
	}
	return t.live.forClient
}

// Halt kills the processes in the turn's sandbox.
func (t *Turn) Halt() {
	t.mu.Lock()
	r := t.claimed
	t.mu.Unlock()
	if r != nil {
		t.s.opts.Pool.Halt(func(c sandbox.Claim) bool { return c.Session == r.poolName() })
	}
}

// Checkpoint saves the workspace after a round, and reports whether the round
// changed it. It is free if no tool asked for the sandbox. See ErrNotSaved.
func (t *Turn) Checkpoint(ctx context.Context) (changed bool, err error) {
	t.work.Lock()
	defer t.work.Unlock()
	if t.live == nil {
		return false, nil
	}
	return t.live.checkpoint(ctx, workspace.Round)
}

// Rollback puts the workspace back to a checkpoint, or with "" undoes the last
// round that changed it, and tells the model what happened.
func (t *Turn) Rollback(ctx context.Context, checkpoint string) (summary string, err error) {
	t.work.Lock()
	defer t.work.Unlock()
	if err := t.claim(ctx); err != nil {
		return "", err
	}
	rewind, err := t.live.rollback(ctx, checkpoint)
	if err != nil {
		return "", err
	}
	return rewind.String(), nil
}

// StartCheckpoint is the one that this turn's tools began with, or "".
func (t *Turn) StartCheckpoint() string {
	t.work.Lock()
	defer t.work.Unlock()
	if t.live == nil {
		return ""
	}
	return t.live.start
}
