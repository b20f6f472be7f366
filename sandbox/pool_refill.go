package sandbox

import "time"

const (
	firstRefillPause   = 250 * time.Millisecond
	longestRefillPause = 15 * time.Second
)

// refill keeps Size sandboxes warm. It starts one at a time, to leave the
// machine to those who are waiting, and backs off while the back end fails.
func (p *Pool) refill() {
	pause := firstRefillPause
	for s := p.awaitShortage(); s != nil; s = p.awaitShortage() {
		err := p.fill(p.ctx, s, Spec{})
		if err == nil || p.ctx.Err() != nil {
			pause = firstRefillPause
			continue
		}
		p.options.Log.Warn("could not warm a sandbox", "error", err, "retry_in", pause)
		select {
		case <-time.After(pause):
		case <-p.ctx.Done():
		}
		pause = min(2*pause, longestRefillPause)
	}
}

// awaitShortage returns a slot to warm, or nil once the pool is closed.
func (p *Pool) awaitShortage() *slot {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.ctx.Err() == nil {
		// Free places go to those who queue before they go to spares.
		room := len(p.slots)+p.queued < p.options.Max
		if room && p.count(func(s *slot) bool { return s.state == spare }) < p.options.Size {
			return p.addSlot(warming)
		}
		changed := p.changed
		p.mu.Unlock()
		select {
		case <-changed:
		case <-p.ctx.Done():
		}
		p.mu.Lock()
	}
	return nil
}
