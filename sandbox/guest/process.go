//go:build linux

package guest

import (
	"bytes"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A mark tells which call a process belongs to. It is kept in the soft
// RLIMIT_RSS, which Linux ignores and which every descendant inherits, whatever
// it does to its session, its parent or its environment. Marks are so large
// that a program that reads the limit finds no reason to hold back.
type mark uint64

const firstMark mark = 1 << 46

// put marks a process, or the guest itself for pid 0.
func (m mark) put(pid int) error {
	return unix.Prlimit(pid, unix.RLIMIT_RSS, &unix.Rlimit{Cur: uint64(m), Max: unix.RLIM_INFINITY}, nil)
}

func markOf(pid int) mark {
	var limit unix.Rlimit
	if unix.Prlimit(pid, unix.RLIMIT_RSS, nil, &limit) != nil {
		return 0
	}
	return mark(limit.Cur)
}

// kill ends the processes with this mark, except spared, and lists them. It stops
// them all first, since a fork bomb would fill each place as it came free.
func (m mark) kill(spared int) []int {
	stopped := map[int]bool{}
	for quiet := 0; quiet < 2; quiet++ { // twice, as a process may hand over to a child during one look
		for _, pid := range allPids() {
			if pid != spared && !stopped[pid] && markOf(pid) == m {
				_ = unix.Kill(pid, unix.SIGSTOP)
				stopped[pid], quiet = true, -1
			}
		}
	}
	for pid := range stopped {
		_ = unix.Kill(pid, unix.SIGKILL)
	}
	deadline := time.Now().Add(2 * time.Second)
	for pid := range stopped {
		for !freed(pid) && time.Now().Before(deadline) {
			time.Sleep(time.Millisecond)
		}
	}
	return slices.Collect(maps.Keys(stopped))
}

// freed reports whether a killed process is as far gone as the guest can make it.
func freed(pid int) bool {
	s := statusOf(pid)
	return s.dead && s.parent != 1
}

// allPids lists the processes of the sandbox, without the guest.
func allPids() (pids []int) {
	proc, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer proc.Close()
	names, _ := proc.Readdirnames(-1)
	for _, name := range names {
		if name[0] > '9' {
			continue
		}
		if pid, _ := strconv.Atoi(name); pid > 1 {
			pids = append(pids, pid)
		}
	}
	return pids
}

// A status is what /proc tells of a process.
type status struct {
	parent  int
	threads int  // the pids that it takes up; 0 if it is gone
	dead    bool // it only waits for its parent to notice
	running bool // it is neither dead nor suspended
}

func isRunning(pid int) bool { return statusOf(pid).running }

func statusOf(pid int) (s status) {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	const state, parent, threadCount = 0, 1, 17 // the fields after the name
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) <= threadCount {
		return status{dead: true}
	}
	s.parent, _ = strconv.Atoi(string(fields[parent]))
	s.threads, _ = strconv.Atoi(string(fields[threadCount]))
	s.threads, s.dead = max(s.threads, 1), fields[state][0] == 'Z'
	s.running = !bytes.ContainsAny(fields[state], "TtZX")
	return s
}

// A child is a process that the guest started.
type child struct {
	pid    int
	exited chan struct{}
	status int // as a shell reports it; set when exited is closed
}

// A reaper starts children and collects every process that ends, orphans too.
type reaper struct {
	mu       sync.Mutex
	children map[int]*child
}

func newReaper() *reaper {
	r := &reaper{children: map[int]*child{}}
	deaths := make(chan os.Signal, 1)
	signal.Notify(deaths, unix.SIGCHLD)
	go func() {
		for range deaths {
			r.reap()
		}
	}()
	return r
}

func (r *reaper) reap() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for {
		var status unix.WaitStatus
		pid, _ := unix.Wait4(-1, &status, unix.WNOHANG|unix.WALL, nil)
		if pid <= 0 {
			return
		}
		c := r.children[pid]
		if c == nil || !status.Exited() && !status.Signaled() {
			continue
		}
		c.status = status.ExitStatus()
		if status.Signaled() {
			c.status = 128 + int(status.Signal())
		}
		delete(r.children, pid)
		close(c.exited)
	}
}

// start starts a marked child in a session of its own, so with no terminal.
func (r *reaper) start(m mark, argv []string, attr *syscall.ProcAttr) (*child, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := m.put(0); err != nil {
		return nil, err
	}
	attr.Sys = &syscall.SysProcAttr{Setsid: true}
	pid, err := syscall.ForkExec(argv[0], argv, attr)
	if err != nil {
		return nil, err
	}
	c := &child{pid: pid, exited: make(chan struct{})}
	r.children[pid] = c
	return c, nil
}

// signal signals a child, unless it has ended and its pid may be another's.
func (r *reaper) signal(c *child, sig unix.Signal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.children[c.pid] == c {
		_ = unix.Kill(c.pid, sig)
	}
}
