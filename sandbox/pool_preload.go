package sandbox

import (
	"fmt"
	"os"
	"runtime"
	"time"
)

// lull is how long a sandbox must have been warm before CPU is spent on what it may
// never need. A pool that lends them faster than that has none to spare.
const lull = 250 * time.Millisecond

// preload has the warm sandboxes import ahead, one at a time. Nothing waits for
// it: a sandbox can be lent meanwhile, and its first command ends it.
func (p *Pool) preload() {
	for len(p.options.Preload) > 0 && p.ctx.Err() == nil {
		next, changed := p.nextToPreload()
		var lulled <-chan time.Time
		if next != nil {
			lulled, changed = time.After(lull), nil
		}
		select {
		case <-p.ctx.Done():
		case <-changed:
		case <-lulled:
			if hasSpareCPU() && p.beginPreload(next) {
				_ = next.sandbox.Preload(p.ctx, p.options.Preload) // its keeper reports a sandbox that has died
			}
		}
	}
}

func (p *Pool) nextToPreload() (next *slot, changed <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.longestIn(spare, func(s *slot) bool { return !s.preloaded }), p.changed
}

// beginPreload reports whether a slot is still spare, with no sandbox starting beside it.
func (p *Pool) beginPreload(s *slot) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	starts := p.count(func(s *slot) bool { return s.state == warming || s.state == starting })
	s.preloaded = starts == 0 && s.state == spare
	return s.preloaded
}

// hasSpareCPU reports whether a core is free just now, or the system does not tell.
var hasSpareCPU = func() bool {
	load, _ := os.ReadFile("/proc/loadavg")
	var average float64
	var running int // with the caller
	_, _ = fmt.Sscanf(string(load), "%f %f %f %d/", &average, &average, &average, &running)
	return running <= runtime.NumCPU()
}
