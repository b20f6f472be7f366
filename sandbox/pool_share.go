package sandbox

import (
	"cmp"
	"context"
	"time"
)

// A waiter is a claim in the queue.
type waiter struct {
	Claim
	recalled *slot // whose place it has asked for
}

// A standing is an owner's part of the pool.
type standing struct {
	held    int // sandboxes, without those on their way out
	waiting int // claims in the queue that a free place would serve
	coming  int // places that have been recalled for those
}

func (p *Pool) standings() map[string]standing {
	all := map[string]standing{}
	for _, s := range p.sessions {
		if s.state != stopping && !s.recalled {
			st := all[s.claim.Owner]
			st.held++
			all[s.claim.Owner] = st
		}
	}
	for w := range p.waiters {
		st := all[w.Owner]
		if p.sessions[w.Session] != nil || p.overShare(w.Claim) {
			continue
		}
		st.waiting++
		if _, there := p.slots[w.recalled]; there {
			st.coming++
		}
		all[w.Owner] = st
	}
	return all
}

// outranked reports whether a free place is due to another owner, who waits and has less.
func (p *Pool) outranked(claim Claim) bool {
	if len(p.waiters) == 0 {
		return false
	}
	all := p.standings()
	own := all[claim.Owner]
	for _, other := range all {
		if other.waiting > 0 && cmp.Or(cmp.Compare(other.held, own.held), cmp.Compare(other.waiting, own.waiting)) < 0 {
			return true
		}
	}
	return false
}

// mayQueue lets an owner into a full queue if it has less than its part of it.
func (p *Pool) mayQueue(claim Claim) bool {
	if len(p.waiters) < p.options.Queue {
		return true
	}
	queued := map[string]int{claim.Owner: 0}
	for w := range p.waiters {
		queued[w.Owner]++
	}
	return queued[claim.Owner] < p.options.Queue/len(queued)
}

// leastMissed returns the least active of the matching slots of the owner who has most.
func (p *Pool) leastMissed(all map[string]standing, match func(*slot) bool) (found *slot) {
	for s := range p.slots {
		if match(s) && (found == nil || cmp.Or(
			cmp.Compare(all[s.claim.Owner].held, all[found.claim.Owner].held),
			cmp.Compare(found.activity(), s.activity()),
			found.idleSince.Compare(s.idleSince)) > 0) {
			found = s
		}
	}
	return found
}

// rebalance recalls a busy sandbox for a waiter, from an owner who has at least two more.
func (p *Pool) rebalance(w *waiter) {
	if _, coming := p.slots[w.recalled]; coming {
		return
	}
	all := p.standings()
	own := all[w.Owner]
	w.recalled = p.leastMissed(all, func(s *slot) bool {
		return s.state == busy && !s.recalled && s.claim.Recall != nil && all[s.claim.Owner].held > own.held+own.coming+1
	})
	if w.recalled != nil {
		p.recall(w.recalled, p.options.QueueTimeout/6)
	}
}

// Halt kills the processes in the sandboxes whose claims match, and has those put away.
func (p *Pool) Halt(match func(Claim) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.sessions {
		if s.sandbox != nil && match(s.claim) {
			p.recall(s, 0)
		}
	}
}

// haltEvery is how often the processes of a recalled sandbox are killed, once its time is up.
const haltEvery = time.Second

// recall asks for a sandbox back. Whatever runs in it after patience is killed.
func (p *Pool) recall(s *slot, patience time.Duration) {
	if p.ctx.Err() != nil {
		return
	}
	sb, claim, held := s.sandbox, s.claim, s.state == busy && !s.recalled
	s.recalled = true
	p.keepers.Go(func() {
		for pause := patience; ; pause = haltEvery {
			select {
			case <-sb.Gone():
				return
			case <-time.After(pause):
				_ = sb.Stop(p.ctx, 0) // fails only if it is gone, or about to be
			}
		}
	})
	switch {
	case s.state == idle:
		p.retire(s)
	case held && claim.Recall != nil:
		p.keepers.Go(func() { claim.Recall(p.ctx, sb) })
	}
}

// Drain puts away every idle sandbox, and returns when they are destroyed or ctx ends.
func (p *Pool) Drain(ctx context.Context) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.slots) > 0 && p.ctx.Err() == nil {
		for _, s := range p.sessions {
			if s.state == idle {
				p.retire(s)
			}
		}
		if p.count(func(s *slot) bool { return s.state == stopping }) == 0 || !p.awaitChange(ctx, nil) {
			return
		}
	}
}
