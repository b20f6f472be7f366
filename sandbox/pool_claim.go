package sandbox

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// A Claim asks for a session's sandbox.
type Claim struct {
	Session  string // unique across owners
	Owner    string
	Share    int    // the most sandboxes that Owner may have; 0 for no limit
	Mount    string // a host folder to use as the workspace
	ReadOnly bool   // of Mount
	// PutAway, if set, is the last chance to save an idle sandbox. An Acquire
	// for the same session waits until it returns.
	PutAway func(context.Context, *Sandbox)
	// Recall, if set, lets the pool ask for a busy sandbox back, for an owner who
	// has fewer. It is to Release or Discard it as soon as no command runs. After
	// a sixth of QueueTimeout, commands are killed.
	Recall func(context.Context, *Sandbox)
}

func (c Claim) spec() Spec { return Spec{Mount: c.Mount, ReadOnly: c.ReadOnly} }

var errPoolClosed = fmt.Errorf("%w: the pool is closed", ErrUnavailable)

// Acquire returns the session's live sandbox, or else a fresh one. When there
// is no room it puts away an idle sandbox, or queues.
// Pair every success with one Release.
func (p *Pool) Acquire(ctx context.Context, claim Claim) (sb *Sandbox, fresh bool, err error) {
	if claim.Session == "" {
		return nil, false, errors.New("a claim needs a session")
	}
	s, was, err := p.awaitSlot(ctx, claim)
	if err != nil {
		return nil, false, err
	}
	if was == starting {
		if err := p.fill(ctx, s, claim.spec()); err != nil {
			if ctx.Err() != nil {
				return nil, false, context.Cause(ctx)
			}
			return nil, false, fmt.Errorf("%w: %w", ErrUnavailable, err)
		}
	}
	return s.sandbox, was == starting || was == spare, nil
}

// awaitSlot gives the claim a slot, and says in which state it was found.
func (p *Pool) awaitSlot(ctx context.Context, claim Claim) (*slot, slotState, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	w := &waiter{Claim: claim}
	var patience <-chan time.Time
	for p.ctx.Err() == nil {
		if s := p.find(claim); s != nil {
			return s, p.lend(s, claim), nil
		}
		if patience == nil {
			if !p.mayQueue(claim) {
				return nil, 0, p.shortage(claim)
			}
			patience = time.After(p.options.QueueTimeout)
			p.waiters[w] = struct{}{}
			defer func() { delete(p.waiters, w); p.announce() }()
		}
		p.makeRoom(w)
		if !p.awaitChange(ctx, patience) {
			if ctx.Err() != nil {
				return nil, 0, context.Cause(ctx)
			}
			return nil, 0, p.shortage(claim)
		}
	}
	return nil, 0, errPoolClosed
}

// awaitChange lets go of the lock until the pool changes, or the caller gives up.
func (p *Pool) awaitChange(ctx context.Context, patience <-chan time.Time) bool {
	changed := p.changed
	p.mu.Unlock()
	defer p.mu.Lock()
	select {
	case <-changed:
		return true
	case <-p.ctx.Done():
		return true
	case <-patience:
		return false
	case <-ctx.Done():
		return false
	}
}

// find returns a slot that the claim can have at once, or nil.
func (p *Pool) find(claim Claim) *slot {
	if s := p.sessions[claim.Session]; s != nil && s.state != stopping && s.dead() {
		p.discard(s)
	}
	if s := p.sessions[claim.Session]; s != nil {
		if (s.state == busy || s.state == idle) && !s.recalled && s.claim.spec() == claim.spec() {
			return s
		}
		return nil
	}
	if p.overShare(claim) || p.outranked(claim) {
		return nil
	}
	if s := p.longestIn(spare, func(s *slot) bool { return !s.dead() }); s != nil && claim.Mount == "" { // the oldest is the likeliest to have preloaded
		return s
	}
	if len(p.slots) < p.options.Max {
		return p.addSlot(starting)
	}
	return nil
}

func (p *Pool) lend(s *slot, claim Claim) (was slotState) {
	was = s.state
	if was != starting {
		s.state = busy
	}
	s.claim = claim
	s.users++
	p.sessions[claim.Session] = s
	if was == spare {
		p.announce()
	}
	return was
}

// makeRoom retires the one sandbox that is best spared for the claim's sake,
// unless room is already on its way.
func (p *Pool) makeRoom(w *waiter) {
	claim := w.Claim
	owned := p.ownedBy(claim.Owner)
	var victim *slot
	switch own := p.sessions[claim.Session]; {
	case own != nil:
		if own.state == idle { // it has another mount
			victim = own
		}
	case p.overShare(claim):
		if p.longestIn(stopping, owned) == nil {
			victim = p.longestIn(idle, owned)
		}
	default:
		victim = p.giveWay(w)
	}
	if victim != nil {
		p.retire(victim)
	}
}

// giveWay returns a warm or idle sandbox to retire in a full pool. Failing
// that, and with no place about to be free, it may recall a busy one.
func (p *Pool) giveWay(w *waiter) *slot {
	soon := p.options.Max - len(p.slots) + p.count(func(s *slot) bool { return s.state == stopping || s.state == warming })
	if soon >= len(p.waiters) {
		return nil
	}
	victim := p.longestIn(spare, func(*slot) bool { return true })
	if victim == nil {
		victim = p.leastMissed(p.standings(), func(s *slot) bool { return s.state == idle })
	}
	if victim == nil && soon == 0 {
		p.rebalance(w)
	}
	return victim
}

func (p *Pool) overShare(claim Claim) bool {
	return claim.Share > 0 && claim.Share <= p.count(p.ownedBy(claim.Owner))
}

func (p *Pool) ownedBy(owner string) func(*slot) bool {
	return func(s *slot) bool { return s.claim.Owner == owner && p.sessions[s.claim.Session] == s }
}

func (p *Pool) shortage(claim Claim) error {
	if p.overShare(claim) {
		return fmt.Errorf("%w: this key's share of %d is in use; try again shortly", ErrUnavailable, claim.Share)
	}
	return fmt.Errorf("%w: all %d are in use; try again shortly", ErrUnavailable, p.options.Max)
}

// Release ends one use of a sandbox. After the last it is idle: kept for its
// session until IdleTimeout passes or its place is needed.
func (p *Pool) Release(sb *Sandbox) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.longestIn(busy, func(s *slot) bool { return s.sandbox == sb })
	if s == nil {
		return
	}
	s.users--
	if s.users > 0 {
		return
	}
	s.state, s.idleSince, s.working = idle, time.Now(), false
	if s.recalled {
		p.retire(s)
		return
	}
	if s.expiry == nil {
		s.expiry = time.AfterFunc(p.options.IdleTimeout, func() { p.expire(s) })
	} else {
		s.expiry.Reset(p.options.IdleTimeout)
	}
	p.announce()
}

// Discard destroys a session's sandbox, if it has one, without putting it away.
func (p *Pool) Discard(session string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s := p.sessions[session]; s != nil {
		p.discard(s)
	}
}
