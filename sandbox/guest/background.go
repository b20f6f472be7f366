//go:build linux

package guest

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// hasJobs reports whether something that a call left behind has work to finish.
// A server has none, nor have its workers, nor a process that waits for a child.
func (p *python) hasJobs() bool {
	listening, kernel := listeningSockets(), int(p.pid.Load())
	idle := map[int]bool{}
	pids := allPids()
	for _, pid := range pids {
		s := statusOf(pid)
		if !s.dead {
			idle[s.parent] = true
		}
		switch {
		case s.dead || p.isPreloaded(pid) || holdsAny(pid, listening) || holdsAny(s.parent, listening):
			idle[pid] = true
		case pid == kernel && s.threads <= 1:
			idle[pid] = true
		}
	}
	return slices.ContainsFunc(pids, func(pid int) bool { return !idle[pid] })
}

// listeningSockets names them as the links in a process's fd folder do.
func listeningSockets() map[string]bool {
	const state, inode, listen = 3, 9, "0A"
	sockets := map[string]bool{}
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		rows, _ := os.ReadFile(table)
		for row := range strings.Lines(string(rows)) {
			if fields := strings.Fields(row); len(fields) > inode && fields[state] == listen {
				sockets["socket:["+fields[inode]+"]"] = true
			}
		}
	}
	return sockets
}

func holdsAny(pid int, files map[string]bool) bool {
	if pid == 1 || len(files) == 0 {
		return false
	}
	descriptors, _ := filepath.Glob("/proc/" + strconv.Itoa(pid) + "/fd/*")
	return slices.ContainsFunc(descriptors, func(link string) bool {
		target, _ := os.Readlink(link)
		return files[target]
	})
}
