//go:build linux

package guest

import (
	"context"
	_ "embed"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"toolgate/sandbox/internal/wire"
)

var (
	//go:embed kernel.py
	kernelSource string
	//go:embed notebook.py
	notebookSource string
	//go:embed imports.py
	importsSource string
)

const (
	// The kernel's modules come in variables, and are in sys.modules only while it starts.
	startKernel = `exec python3 -c '
import os, sys
for name in "imports", "notebook", "kernel":
    module = sys.modules[name] = type(sys)(name)
    exec(compile(os.environ.pop("__" + name.upper()), "<kernel>", "exec"), vars(module))
del sys.modules["imports"], sys.modules["notebook"]
sys.modules.pop("kernel").Kernel().serve()'`
	// interruptGrace is how long interrupted code has to stop and so keep its variables.
	interruptGrace = 3 * time.Second
)

// python runs cells in a kernel that it starts on first use, and again after it dies.
type python struct {
	*launcher

	ahead preloader
	pid   atomic.Int64 // of the kernel that has run a cell

	mu     sync.Mutex
	kernel *kernel
}

type kernel struct {
	*child
	control *os.File
	output  *tap
}

// A cell is what kernel.py is asked to run. It answers with an exit status.
type cell struct {
	Source   string
	Token    string
	Tools    []string
	ToolPort int
	Proxy    string
	Preload  []string // modules to import ahead, in place of running Source
	Reap     []int    // killed children, which keep their pids until the kernel collects them
}

func (p *python) run(ctx context.Context, run wire.Run) (exit wire.Exit, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	job := p.begin()
	defer job.finish()
	c := cell{Source: run.Source, Token: run.Token, Tools: run.Tools}
	if c.Proxy, err = p.outlet.proxyURL(run); err != nil {
		return exit, err
	}
	if c.ToolPort, err = p.outlet.toolPort(run); err != nil {
		return exit, err
	}

	output := newCapture(run.MaxOutput)
	if p.kernel != nil && !p.kernel.adopt(job.mark) {
		exit.Reset = true
		p.discard()
	}
	if p.kernel == nil {
		p.kernel = p.takePreloaded(job.mark)
	}
	if p.kernel != nil {
		p.kernel.output.redirect(output)
	} else if p.kernel, err = newKernel(job, output); err != nil {
		return exit, err
	}

	k := p.kernel
	p.pid.Store(int64(k.pid))
	ctx, cancel := context.WithTimeout(ctx, run.Timeout)
	defer cancel()
	if answered := p.evaluate(ctx, job, c, &exit); !answered {
		p.discard()
		exit.Status, exit.Reset = k.status, true
	}
	k.output.redirect(nil)
	output.finish(&exit)
	exit.Limit = p.limits.hit(&exit)
	if exit.Limit == wire.LimitPids && p.kernel != nil {
		exit.Reset = !p.freePids(job) || exit.Reset
	}
	if job.culled {
		exit.Limit = wire.LimitPids
	}
	return exit, nil
}

// evaluate has the kernel run a cell, and reports whether it lived to answer.
func (p *python) evaluate(ctx context.Context, job *job, c cell, exit *wire.Exit) bool {
	k := p.kernel
	answer := k.ask(c)
	select {
	case status, ok := <-answer:
		exit.Status = status
		return ok
	case <-k.exited:
		return false
	case <-ctx.Done():
	}

	exit.TimedOut = true
	p.signal(k.child, unix.SIGINT)
	job.mark.kill(k.pid)
	defer job.mark.kill(k.pid) // what the code started while it was stopping
	select {
	case status, ok := <-answer:
		exit.Status = status
		return ok
	case <-time.After(interruptGrace):
		return false
	}
}

// freePids ends what a cell started, and reports whether the kernel outlived that.
func (p *python) freePids(job *job) bool {
	select {
	case <-p.kernel.ask(cell{Reap: job.mark.kill(p.kernel.pid)}):
		return true
	case <-time.After(interruptGrace):
		p.discard()
		return false
	}
}

func (p *python) discard() {
	p.end(p.kernel)
	p.kernel = nil
}

func (p *python) end(k *kernel) {
	p.signal(k.child, unix.SIGKILL)
	<-k.exited
	_ = k.control.Close()
}

func newKernel(job *job, output *capture) (*kernel, error) {
	if job.env.find("python3") == "" {
		return nil, errors.New("python3 is not installed in this sandbox")
	}
	stdin, err := os.Open(os.DevNull)
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	tap, stdout, err := newTap(output)
	if err != nil {
		return nil, err
	}
	defer stdout.Close()
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	ours, theirs := os.NewFile(uintptr(ends[0]), "kernel"), os.NewFile(uintptr(ends[1]), "guest")
	defer theirs.Close()

	env := append(job.env.pairs(), "__KERNEL="+kernelSource, "__NOTEBOOK="+notebookSource, "__IMPORTS="+importsSource)
	child, err := job.launch(startKernel, wire.Workspace, env, []*os.File{stdin, stdout, stdout, theirs})
	if err != nil {
		return nil, errors.Join(err, ours.Close())
	}
	return &kernel{child: child, control: ours, output: tap}, nil
}

// ask sends a cell. The channel gives its status, or is closed if the kernel fails.
func (k *kernel) ask(c cell) <-chan int {
	answer := make(chan int, 1)
	go func() {
		defer close(answer)
		var status uint8
		if wire.Write(k.control, c) == nil && wire.Read(k.control, &status) == nil {
			answer <- int(status)
		}
	}()
	return answer
}

// adopt gives the kernel a call's mark, for the processes that it starts, and
// reports whether it is still alive.
func (k *kernel) adopt(m mark) bool {
	select {
	case <-k.exited:
		return false
	default:
		return m.put(k.pid) == nil
	}
}
