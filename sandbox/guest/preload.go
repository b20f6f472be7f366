//go:build linux

package guest

import (
	"context"
	"sync"

	"toolgate/sandbox/internal/wire"
)

// A preloader holds a kernel that has run no cell yet, and imports ahead.
type preloader struct {
	mu     sync.Mutex
	kernel *kernel
	ready  bool
	late   bool // a call has come, so there is no time to spare any more
}

// preload returns when the modules are imported, or when that has been given up.
func (p *python) preload(ctx context.Context, run wire.Run) {
	job := p.begin()
	defer job.finish()
	a := &p.ahead
	a.mu.Lock()
	var k *kernel
	if !a.late && a.kernel == nil {
		k, _ = newKernel(job, nil) // the first cell will report what is wrong
		a.kernel = k
	}
	a.mu.Unlock()
	if k == nil {
		return
	}
	ready := false
	select {
	case status, answered := <-k.ask(cell{Preload: run.Preload}):
		ready = answered && status == 0
	case <-ctx.Done():
	}
	a.mu.Lock()
	a.ready = ready
	a.mu.Unlock()
	p.stopPreloading()
}

// stopPreloading ends a kernel that is still importing, so that it holds up no call.
func (p *python) stopPreloading() {
	a := &p.ahead
	a.mu.Lock()
	defer a.mu.Unlock()
	a.late = true
	if a.kernel != nil && !a.ready {
		go p.end(a.kernel)
		a.kernel = nil
	}
}

// takePreloaded returns the kernel that has imported ahead, marked for a call, or nil.
func (p *python) takePreloaded(m mark) *kernel {
	a := &p.ahead
	a.mu.Lock()
	defer a.mu.Unlock()
	k := a.kernel
	a.kernel = nil
	if k != nil && !k.adopt(m) {
		p.end(k)
		return nil
	}
	return k
}

// isPreloaded reports whether a process is the kernel that waits for its first cell.
func (p *python) isPreloaded(pid int) bool {
	p.ahead.mu.Lock()
	defer p.ahead.mu.Unlock()
	return p.ahead.kernel != nil && p.ahead.kernel.pid == pid
}
