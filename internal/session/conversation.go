package session

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"toolgate/internal/chat"
	"toolgate/internal/workspace"
	"toolgate/sandbox"
)

// ErrNotSaved is wrapped by the errors of Checkpoint that do not end a run.
// Their text is written for the model, which must be told.
var ErrNotSaved = errors.New("the changes to the workspace were not saved")

// A Conversation is one request's place in the tree of turns. The methods that
// tools use are safe for concurrent use. Whatever writes claims the session
// first, if Claim has not been called.
type Conversation struct {
	s     *Sessions
	visit Visit
	ctx   context.Context // the request's, for the values that Close's event needs

	// Resume sets these.
	messages []chat.Message // the visit's, with file parts rewritten
	uploads  []upload
	found    *record // the session that it continues, as it was read; may be nil
	from     string  // the turn of found that it continues
	memory   memory  // of that turn
	placed   map[int]*turn

	// work is held across calls to the store and the sandbox.
	work     sync.Mutex
	desk     *desk // from Claim on
	claimErr error
	rounds   []Round
	logged   int // the last checkpoint that the transcript mentions
	prompted bool
	finished bool
	closed   bool

	// mu is only ever held briefly.
	mu      sync.Mutex
	claimed *record // as it was at Claim
	base    Totals  // before this request
	spent   Totals  // by this request
	outside bool
	notes   map[string]string
}

// ID is the session's id for its own key: its name, if it has one. Before Claim,
// which may fork, it is that of the session being continued, or "".
func (c *Conversation) ID() string {
	if r := c.current(); r != nil {
		return r.id()
	}
	return ""
}

// UID is like ID, but unique among all keys and end users. It is what Locate
// takes, and what Session.UID gives.
func (c *Conversation) UID() string {
	if r := c.current(); r != nil {
		return r.UID
	}
	return ""
}

func (c *Conversation) current() *record {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.claimed != nil {
		return c.claimed
	}
	return c.found
}

// Totals returns the session's counters, this request's part included.
func (c *Conversation) Totals() Totals {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.base.plus(c.spent)
}

func (c *Conversation) count(more Totals) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.spent = c.spent.plus(more)
}

// AddCost counts the cost of an upstream call, before Claim or after.
func (c *Conversation) AddCost(usd float64) { c.count(Totals{CostUSD: usd}) }

// CountCall counts one tool call.
func (c *Conversation) CountCall() { c.count(Totals{ToolCalls: 1}) }

// ToolCalls is Totals().ToolCalls.
func (c *Conversation) ToolCalls() int { return c.Totals().ToolCalls }

// Note returns one of the model's notes, or "". Notes are saved with the turn.
func (c *Conversation) Note(name string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.notes[name]
}

// SetNote replaces a note. The caller bounds its size.
func (c *Conversation) SetNote(name, text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.notes == nil {
		c.notes = map[string]string{}
	}
	c.notes[name] = text
}

// Outside reports whether content from outside has ever entered the session.
func (c *Conversation) Outside() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.outside
}

// MarkOutside records that it has.
func (c *Conversation) MarkOutside() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.outside = true
}

// saveCounters is part of every write that a conversation makes.
func (c *Conversation) saveCounters(r *record) { r.Totals, r.Outside = c.Totals(), c.Outside() }

// Spend uses up the code of an approval, and reports whether this call was the
// one that did. That happens outside the tree of turns, so no fork can do it
// again. It is false for a code that this session never gave out.
func (c *Conversation) Spend(ctx context.Context, code string) (first bool, err error) {
	if c.found == nil {
		return false, nil
	}
	return c.s.opts.Store.Swap(ctx, c.visit.Key, approvalName(c.found.UID+code), unspent, nil, 0)
}

// unspent is the record of an approval. Spending deletes it, so that one which
// has expired or been lost approves nothing.
var unspent = fmt.Appendf(nil, `{"v":%d}`, format)

// Sandbox returns the session's live sandbox, or a new one that holds the last
// checkpoint. The conversation releases it.
func (c *Conversation) Sandbox(ctx context.Context) (*sandbox.Sandbox, error) {
	c.work.Lock()
	defer c.work.Unlock()
	if err := c.claim(ctx); err != nil {
		return nil, err
	}
	return c.desk.sandbox(ctx)
}

// TakeNotice returns, once, what the model must learn about its sandbox.
func (c *Conversation) TakeNotice() string {
	c.work.Lock()
	defer c.work.Unlock()
	if c.desk == nil {
		return ""
	}
	return c.desk.takeNotice()
}

// Checkpoint saves the workspace after a round, and reports whether the round
// changed it. It is free if no tool asked for the sandbox. See ErrNotSaved.
func (c *Conversation) Checkpoint(ctx context.Context) (changed bool, err error) {
	c.work.Lock()
	defer c.work.Unlock()
	if c.desk == nil {
		return false, nil
	}
	return c.desk.checkpoint(ctx, workspace.Round)
}

// Rollback puts the workspace back to a checkpoint, or with "" undoes the last
// round that changed it, and tells the model what happened.
func (c *Conversation) Rollback(ctx context.Context, checkpoint string) (summary string, err error) {
	c.work.Lock()
	defer c.work.Unlock()
	if err := c.claim(ctx); err != nil {
		return "", err
	}
	rewind, err := c.desk.rollback(ctx, checkpoint)
	if err != nil {
		return "", err
	}
	return rewind.String(), nil
}

// StartCheckpoint is the one that this request's tools began with, or "".
func (c *Conversation) StartCheckpoint() string {
	c.work.Lock()
	defer c.work.Unlock()
	if c.desk == nil {
		return ""
	}
	return c.desk.start
}
