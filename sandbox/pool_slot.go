package sandbox

import (
	"context"
	"time"
)

type slotState int

const (
	warming  slotState = iota // starting, for nobody yet
	spare                     // warm
	starting                  // starting, for a session
	busy
	idle
	stopping
)

// A slot is one of a pool's Max places, from before its sandbox starts until
// after it is destroyed. The pool's lock guards it.
type slot struct {
	state     slotState
	sandbox   *Sandbox
	claim     Claim
	users     int
	recalled  bool // it is put away as soon as it is released
	preloaded bool // it has begun to import ahead
	working   bool // it had a background job when last asked
	idleSince time.Time
	expiry    *time.Timer
	dismissed chan bool // tells the keeper to stop, and whether to put the sandbox away first
}

// addSlot takes a place for a sandbox that the caller must then fill.
func (p *Pool) addSlot(state slotState) *slot {
	s := &slot{state: state, dismissed: make(chan bool, 1)}
	p.slots[s] = struct{}{}
	p.keepers.Add(1)
	return s
}

// fill starts a slot's sandbox and its keeper. The lock must not be held.
func (p *Pool) fill(ctx context.Context, s *slot, spec Spec) error {
	sb, err := p.start(ctx, spec)
	if err != nil {
		p.removeSlot(s)
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	s.sandbox = sb
	switch s.state {
	case warming:
		s.state, s.idleSince = spare, time.Now()
		sb.warm.Store(true)
	case starting:
		s.state = busy
	}
	p.announce()
	go p.keep(s)
	return nil
}

// keep is the one way out of the pool: it waits until the sandbox dies or is
// dismissed, and then destroys it.
func (p *Pool) keep(s *slot) {
	defer p.removeSlot(s)
	sb := s.sandbox
	select {
	case <-p.ctx.Done():
	case <-sb.Gone():
		p.options.Log.Warn("a sandbox has died", "sandbox", sb.ID())
		p.mu.Lock()
		p.discard(s)
		p.mu.Unlock()
	case putAway := <-s.dismissed:
		if putAway {
			ctx, cancel := context.WithTimeout(p.ctx, putAwayTimeout)
			s.claim.PutAway(ctx, sb)
			cancel()
		}
	}
	if err := sb.Close(); err != nil {
		p.options.Log.Warn("could not destroy a sandbox", "sandbox", sb.ID(), "error", err)
	}
}

func (p *Pool) removeSlot(s *slot) {
	defer p.keepers.Done()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.discard(s)
	delete(p.slots, s)
}

// retire has a sandbox put away and destroyed. Its session waits for that, so
// as to resume from what was saved.
func (p *Pool) retire(s *slot) { s.dismiss(s.claim.PutAway != nil) }

// discard has a sandbox destroyed unsaved, and frees its session at once.
func (p *Pool) discard(s *slot) {
	s.dismiss(false)
	if p.sessions[s.claim.Session] == s {
		delete(p.sessions, s.claim.Session)
	}
	p.announce()
}

func (s *slot) dismiss(putAway bool) {
	if s.state == stopping {
		return
	}
	if s.expiry != nil {
		s.expiry.Stop()
	}
	s.state = stopping
	s.dismissed <- putAway
}

// activity counts the operations and the background work that putting a sandbox away would end.
func (s *slot) activity() int {
	switch {
	case s.state != idle:
		return s.sandbox.session.NumStreams()
	case s.working:
		return 1
	}
	return 0 // any stream is one that is still closing
}

func (s *slot) dead() bool {
	if s.sandbox == nil {
		return false
	}
	select {
	case <-s.sandbox.Gone():
		return true
	default:
		return false
	}
}

// count counts the slots that match.
func (p *Pool) count(match func(*slot) bool) (n int) {
	for s := range p.slots {
		if match(s) {
			n++
		}
	}
	return n
}

// longestIn returns the matching slot that has waited longest in a state, or nil.
func (p *Pool) longestIn(state slotState, match func(*slot) bool) (found *slot) {
	for s := range p.slots {
		if s.state == state && match(s) && (found == nil || s.idleSince.Before(found.idleSince)) {
			found = s
		}
	}
	return found
}
