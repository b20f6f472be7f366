package sandbox

import "time"

// jobPoll is how often a sandbox that is past its time is asked whether its jobs have ended.
const jobPoll = 5 * time.Second

// expire puts away a sandbox that has been idle for long enough, unless it has
// a background job, and time for that is left.
func (p *Pool) expire(s *slot) {
	p.mu.Lock()
	idleFor, due := time.Since(s.idleSince), p.isDue(s)
	p.mu.Unlock()
	working := false
	if due && idleFor < p.options.BackgroundTimeout {
		working, _ = s.sandbox.working(p.ctx) // one that cannot say has nothing to finish
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case !due || !p.isDue(s):
	case working:
		s.working = true
		s.expiry.Reset(min(jobPoll, max(p.options.IdleTimeout, idleFor/10), p.options.BackgroundTimeout-idleFor))
	default:
		p.retire(s)
	}
}

func (p *Pool) isDue(s *slot) bool {
	return s.state == idle && time.Since(s.idleSince) >= p.options.IdleTimeout
}
