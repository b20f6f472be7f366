package sandbox

import (
	"time"

	"toolgate/internal/retry"
)

// refill keeps Size sandboxes warm. It starts one at a time, to leave the
// machine to those who are waiting, and backs off while the back end fails.
func (p *Pool) refill() {
	backoff := retry.Backoff{First: 250 * time.Millisecond, Max: 15 * time.Second}
	for s := p.awaitShortage(); s != nil; s = p.awaitShortage() {
		err := p.fill(p.ctx, s, Spec{})
		if err == nil || p.ctx.Err() != nil {
			backoff.Reset()
			continue
		}
		pause := backoff.Next()
		p.options.Log.Warn("could not warm a sandbox", "error", err, "retry_in", pause)
		_ = retry.Sleep(p.ctx, pause) // awaitShortage sees that the pool has closed
	}
}

// awaitShortage returns a slot to warm, or nil once the pool is closed.
func (p *Pool) awaitShortage() *slot {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.ctx.Err() == nil {
		// Free places go to those who queue before they go to spares.
		room := len(p.slots)+len(p.waiters) < p.options.Max
		if room && p.count(func(s *slot) bool { return s.state == spare }) < p.options.Size {
			return p.addSlot(warming)
		}
		p.awaitChange(p.ctx, nil)
	}
	return nil
}
