//go:build linux

package guest

import (
	"bytes"
	"os"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"toolgate/sandbox/internal/wire"
)

// A counter is a line of a cgroup's file that counts how often a limit was hit.
type counter struct {
	limit, path, key string
}

// counters are those of cgroup v2 and v1, where back ends show the sandbox's own.
var counters = []counter{
	{wire.LimitMemory, "/sys/fs/cgroup/memory.events", "oom_kill"},
	{wire.LimitMemory, "/sys/fs/cgroup/memory/memory.oom_control", "oom_kill"},
	{wire.LimitPids, "/sys/fs/cgroup/pids.events", "max"},
	{wire.LimitPids, "/sys/fs/cgroup/pids/pids.events", "max"},
}

// symptoms are what programs print at an rlimit, which nothing counts.
var symptoms = []struct{ limit, text string }{
	{wire.LimitMemory, "MemoryError"},
	{wire.LimitMemory, "annot allocate"},
	{wire.LimitMemory, "memory exhausted"},
	{wire.LimitPids, "fork: retry"},
	{wire.LimitPids, "Cannot fork"},
	{wire.LimitPids, "can't fork"},
	{wire.LimitPids, "can't start new thread"},
	{wire.LimitPids, "[Errno 11] Resource temporarily unavailable"},
}

// A limitWatch tells which limit a call ran into.
type limitWatch struct {
	mu      sync.Mutex
	watched []*watchedCounter
}

type watchedCounter struct {
	counter
	file *os.File
	seen int
}

func (w *limitWatch) find(rlimits wire.Rlimits) {
	for _, c := range counters {
		if c.limit == wire.LimitPids && rlimits.Processes > 0 {
			continue // a pod has the counter, but it is the rlimit that binds
		}
		if file, err := os.Open(c.path); err == nil {
			watched := &watchedCounter{counter: c, file: file}
			watched.rose()
			w.watched = append(w.watched, watched)
		}
	}
}

// rose reports whether the count is higher than when it was last read.
func (c *watchedCounter) rose() bool {
	var buffer [256]byte
	n, _ := c.file.ReadAt(buffer[:], 0)
	for line := range bytes.Lines(buffer[:n]) {
		if digits, ok := bytes.CutPrefix(line, []byte(c.key+" ")); ok {
			before := c.seen
			c.seen, _ = strconv.Atoi(string(bytes.TrimSpace(digits)))
			return c.seen > before
		}
	}
	return false
}

func (w *limitWatch) hit(exit *wire.Exit) (limit string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	counted := map[string]bool{}
	for _, c := range w.watched {
		counted[c.limit] = true
		if c.rose() && limit == "" {
			limit = c.limit
		}
	}
	if limit != "" || exit.Status == 0 {
		return limit
	}
	if workspaceFull() {
		return wire.LimitWorkspace
	}
	for _, s := range symptoms {
		if !counted[s.limit] && (bytes.Contains(exit.Head, []byte(s.text)) || bytes.Contains(exit.Tail, []byte(s.text))) {
			return s.limit
		}
	}
	return ""
}

func workspaceFull() bool {
	var fs unix.Statfs_t
	if unix.Statfs(wire.Workspace, &fs) != nil || fs.Flags&unix.ST_RDONLY != 0 {
		return false
	}
	// gVisor refuses a write that does not fit whole, and so leaves a little room.
	return fs.Blocks > 0 && fs.Bavail*uint64(fs.Bsize) < 128<<10 || fs.Files > 0 && fs.Ffree == 0
}
