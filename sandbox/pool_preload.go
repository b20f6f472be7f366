package sandbox

import (
	"fmt"
	"os"
	"runtime"
	"time"
)

// lull is how long a pool must have stayed as it is before it spends CPU on what may never be needed.
const lull = 250 * time.Millisecond

// preload has the warm sandboxes import ahead, one at a time and only in a lull.
// Nothing waits for it: a sandbox can be lent meanwhile, and its first command ends it.
func (p *Pool) preload() {
	for len(p.options.Preload) > 0 && p.ctx.Err() == nil {
		p.mu.Lock()
		changed := p.changed
		next := p.longestIn(spare, func(s *slot) bool { return !s.preloaded })
		p.mu.Unlock()
		var quiet <-chan time.Time
		if next != nil {
			quiet = time.After(lull)
		}
		select {
		case <-p.ctx.Done():
		case <-changed:
		case <-quiet:
			if p.beginPreload(next) {
				_ = next.sandbox.Preload(p.ctx, p.options.Preload) // its keeper reports a sandbox that has died
			}
		}
	}
}

func (p *Pool) beginPreload(s *slot) bool {
	spareCPU := hasSpareCPU()
	p.mu.Lock()
	defer p.mu.Unlock()
	starts := p.count(func(s *slot) bool { return s.state == warming || s.state == starting })
	if !spareCPU || starts > 0 || s.state != spare {
		return false
	}
	s.preloaded = true
	return true
}

// hasSpareCPU reports whether a core is free just now, or the system does not tell.
func hasSpareCPU() bool {
	load, _ := os.ReadFile("/proc/loadavg")
	var average float64
	var running int // with the caller
	_, _ = fmt.Sscanf(string(load), "%f %f %f %d/", &average, &average, &average, &running)
	return running <= runtime.NumCPU()
}
