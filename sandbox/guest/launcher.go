//go:build linux

package guest

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"toolgate/sandbox/internal/wire"
)

// A launcher starts the processes of calls, under the sandbox's limits.
type launcher struct {
	*reaper
	env     environment
	outlet  *outlet
	shell   string // the path of bash, or of sh
	confine string // the shell commands that begin every process
	pids    int    // the limit, or 0
	limits  limitWatch

	mu      sync.Mutex
	last    mark
	running map[mark]bool
}

func newLauncher(hello wire.Hello, outlet *outlet) (*launcher, error) {
	l := &launcher{
		reaper:  newReaper(),
		env:     newEnvironment(hello.Env),
		outlet:  outlet,
		confine: confinement(hello.Rlimits),
		pids:    hello.Pids,
		last:    firstMark,
		running: map[mark]bool{},
	}
	l.shell = cmp.Or(l.env.find("bash"), l.env.find("sh"), "/bin/sh")
	if unix.Access(l.shell, unix.X_OK) != nil {
		return nil, errors.New("there is neither bash nor sh; use an image that has a shell")
	}
	if err := os.MkdirAll(home, 0o700); err != nil {
		return nil, fmt.Errorf("/tmp must be writable: %w", err)
	}
	l.limits.find(hello.Rlimits)
	return l, nil
}

// confinement makes tool code the first choice when memory runs out, and sets
// the rlimits. Bash calls the limit on processes -u, and dash calls it -p;
// the guest's threads count towards it.
func confinement(rlimits wire.Rlimits) string {
	script := "{ echo 1000 >/proc/self/oom_score_adj; } 2>/dev/null; "
	if rlimits.Data > 0 {
		script += fmt.Sprintf("ulimit -d %d || exit; ", rlimits.Data>>10)
	}
	if rlimits.Processes > 0 {
		script += fmt.Sprintf("ulimit -u %[1]d 2>/dev/null || ulimit -p %[1]d || exit; ", rlimits.Processes+spareThreads)
	}
	return script
}

// A job is one call's claim on processes.
type job struct {
	*launcher
	mark   mark
	culled bool
}

// begin opens a job, which the caller must finish.
func (l *launcher) begin() *job {
	l.mu.Lock()
	l.last++
	j := &job{launcher: l, mark: l.last}
	l.running[j.mark] = true
	l.mu.Unlock()
	if l.pids > 0 && len(allPids()) > l.pids/2 {
		j.cull(l.pids * 9 / 10)
	}
	return j
}

func (j *job) finish() {
	j.mu.Lock()
	defer j.mu.Unlock()
	delete(j.running, j.mark)
}

// launch runs a script in the shell. A nil file leaves its descriptor closed.
func (j *job) launch(script, dir string, env []string, files []*os.File) (*child, error) {
	argv := []string{j.shell, "-c", j.confine + script}
	attr := &syscall.ProcAttr{Dir: dir, Env: env}
	for _, file := range files {
		attr.Files = append(attr.Files, file.Fd())
	}
	c, err := j.start(j.mark, argv, attr)
	if errors.Is(err, unix.EAGAIN) {
		j.cull(0)
		c, err = j.start(j.mark, argv, attr)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot start %s: %w", j.shell, err)
	}
	return c, nil
}

// cull frees pids if at least crowd are in use, by ending all that is left of
// the finished call that holds the most.
func (j *job) cull(crowd int) {
	held, total := map[mark]int{}, 0
	for _, pid := range allPids() {
		threads := statusOf(pid).threads
		held[markOf(pid)] += threads
		total += threads
	}
	var worst mark
	most := 0
	j.mu.Lock()
	for m, threads := range held {
		if m != 0 && !j.running[m] && threads > most {
			worst, most = m, threads
		}
	}
	j.mu.Unlock()
	if most > 0 && total >= crowd {
		worst.kill(0)
		j.culled = true
	}
}

// blame names the limit that a call ran into. What reached the limit on pids
// is not left running, or it would starve every later call.
func (j *job) blame(exit *wire.Exit) {
	exit.Limit = j.limits.hit(exit)
	if exit.Limit == wire.LimitPids && j.pids > 0 {
		j.finish()
		j.cull(j.pids / 2)
	}
	if j.culled {
		exit.Limit = wire.LimitPids
	}
}
