package activity

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"toolgate/internal/event"
	"toolgate/internal/store"
)

const (
	// What a run is doing outlives a dead replica by at most pendingTerm.
	pendingTerm = 15 * time.Second
	renewEvery  = 5 * time.Second

	maxPrompt    = 8 << 10
	maxArguments = 8 << 10
	maxFailure   = 1 << 10
	maxCalls     = 16
)

// Pending is what a running request has said and begun.
type Pending struct {
	V       int       `json:"v"`
	Request string    `json:"request"`
	Changed time.Time `json:"changed_at"`
	Prompt  string    `json:"prompt,omitempty"`
	Calls   []Call    `json:"calls,omitempty"` // that are running
}

// A Call is a tool call that is running.
type Call struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

// A Bill is the difference between a session's counters and what was paid for it.
type Bill struct {
	V            int     `json:"v"`
	UncountedUSD float64 `json:"uncounted_usd,omitempty"` // by turns that used no tool
	InheritedUSD float64 `json:"inherited_usd,omitempty"` // by a fork, from its parent's counters
	Unpriced     bool    `json:"unpriced,omitempty"`      // some call was
	Failure      string  `json:"failure,omitempty"`       // of the last run
}

func pendingName(uid string) string { return "activity/" + uid + "/pending" }
func billName(uid string) string    { return "activity/" + uid + "/bill" }

// State is what is known of one session.
type State struct {
	Pending *Pending // nil if no request is running in it
	Bill
}

// Sessions reads the state of some of a key's sessions, in one round trip.
func (b *Board) Sessions(ctx context.Context, key string, uids ...string) ([]State, error) {
	var names []string
	for _, uid := range uids {
		names = append(names, pendingName(uid), billName(uid))
	}
	values, err := b.store.Get(ctx, key, names...)
	if err != nil {
		return nil, err
	}
	states := make([]State, len(uids))
	for i := range states {
		pending, bill := values[2*i], values[2*i+1]
		if err := errors.Join(decode("what a run is doing", pending, &states[i].Pending), decode("a session's bill", bill, &states[i].Bill)); err != nil {
			return nil, err
		}
	}
	return states, nil
}

// A run is one request of this replica that is in a session.
type run struct {
	key string

	writing sync.Mutex // held across calls to the store; guards the next three
	session string     // "" once it has left
	shown   []byte
	shownAt time.Time

	mu      sync.Mutex
	pending Pending
	changed bool // since it was shown; a clock can't say which of two things came first
	forked  bool
}

func (b *Board) entered(ctx context.Context, scope event.Scope, e event.SessionEntered) {
	known, _ := b.runs.LoadOrStore(scope.Request, &run{key: scope.Key})
	r := known.(*run)
	r.mu.Lock()
	forked := r.forked
	r.pending = Pending{V: format, Request: scope.Request, Changed: time.Now().UTC(), Prompt: b.excerpt(e.Prompt, maxPrompt)}
	r.changed = true
	r.mu.Unlock()
	b.move(ctx, r, scope.Session)
	if forked { // now, or it would show its parent's cost while it runs, and for good if its replica died
		b.amend(ctx, scope, func(bill *Bill) { bill.InheritedUSD = e.CarriedUSD })
	}
}

func (b *Board) follow(r *run, e event.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pending.Changed, r.changed = time.Now().UTC(), true
	switch e := e.(type) {
	case event.SessionStart:
		r.forked = e.ForkedFrom != ""
	case event.ToolStart:
		if len(r.pending.Calls) < maxCalls {
			r.pending.Calls = append(r.pending.Calls, Call{e.ID, e.Tool, b.excerpt(e.Arguments, maxArguments)})
		}
	case event.ToolResult:
		r.pending.Calls = slices.DeleteFunc(r.pending.Calls, func(c Call) bool { return c.ID == e.ID })
	}
}

// show writes what a run is doing, if that is new to its session or is about to expire.
func (b *Board) show(ctx context.Context, r *run) {
	r.writing.Lock()
	defer r.writing.Unlock()
	r.mu.Lock()
	due := r.session != "" && (r.changed || r.shown == nil || time.Since(r.shownAt) > renewEvery)
	if due {
		r.shown, r.shownAt, r.changed = encode(r.pending), time.Now(), false
	}
	r.mu.Unlock()
	if due {
		_ = b.store.Put(ctx, r.key, pendingName(r.session), r.shown, pendingTerm)
	}
}

// move takes a run out of the session that it was shown in.
func (b *Board) move(ctx context.Context, r *run, session string) {
	r.writing.Lock()
	defer r.writing.Unlock()
	if r.shown != nil && r.session != session {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
		defer cancel()
		_, _ = b.store.Swap(ctx, r.key, pendingName(r.session), r.shown, nil, 0)
		r.shown = nil
	}
	r.session = session
}

func (b *Board) left(ctx context.Context, scope event.Scope, e event.SessionLeft) {
	known, ok := b.runs.LoadAndDelete(scope.Request)
	if !ok {
		return
	}
	b.move(ctx, known.(*run), "")
	b.amend(ctx, scope, func(bill *Bill) {
		bill.UncountedUSD += e.UncountedUSD
		bill.Unpriced = bill.Unpriced || e.Unpriced
		bill.Failure = b.excerpt(e.Failure, maxFailure)
	})
}

// amend changes a session's bill. One that says nothing is not stored.
func (b *Board) amend(ctx context.Context, scope event.Scope, change func(*Bill)) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	_ = store.Update(ctx, b.store, scope.Key, billName(scope.Session), func(old []byte) ([]byte, time.Duration, error) {
		bill := Bill{V: format}
		if err := decode("a session's bill", old, &bill); err != nil {
			return nil, 0, err
		}
		change(&bill)
		if old == nil && bill == (Bill{V: format}) {
			return nil, 0, store.ErrUnchanged
		}
		return encode(bill), b.keep, nil
	})
}
