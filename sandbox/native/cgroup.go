//go:build linux && (amd64 || arm64)

package native

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"toolgate/internal/retry"
	"toolgate/sandbox"
	"toolgate/sandbox/internal/launch"
)

const (
	cgroupRoot = "/sys/fs/cgroup"
	cpuPeriod  = 100_000 // microseconds, the kernel's default
)

// cgroups are the folders of one cgroup, by controller: all the same under v2,
// and one each under v1. There are none, or at least memory and pids.
type cgroups map[string]string

func (c cgroups) unified() bool { return c["memory"] == c["pids"] }

func (c cgroups) version() string {
	if c.unified() {
		return "cgroup v2"
	}
	return "cgroup v1"
}

func (c cgroups) folders() []string { return slices.Compact(slices.Sorted(maps.Values(c))) }

// create makes a limited child. Its name says which process owns it, for sweep.
func (c cgroups) create(id string, limits sandbox.Limits) (cgroups, error) {
	child := cgroups{}
	for controller, parent := range c {
		child[controller] = filepath.Join(parent, fmt.Sprintf("toolgate-%d-%s", os.Getpid(), id))
	}
	for _, folder := range child.folders() {
		if err := os.Mkdir(folder, 0o755); err != nil {
			return nil, errors.Join(err, child.remove())
		}
	}
	for _, s := range settings(limits, c.unified()) {
		controller, _, _ := strings.Cut(s.file, ".")
		if child[controller] == "" || !s.wanted {
			continue
		}
		err := set(child[controller], s.file, s.value)
		if err != nil && (!s.optional || !errors.Is(err, fs.ErrNotExist)) {
			return nil, errors.Join(err, child.remove())
		}
	}
	return child, nil
}

type setting struct {
	file     string
	value    any
	wanted   bool
	optional bool // not every kernel has it
}

func settings(l sandbox.Limits, unified bool) []setting {
	pids := setting{file: "pids.max", value: l.PIDs + launch.GuestPIDs, wanted: l.PIDs > 0}
	quota := max(int(l.CPUs*cpuPeriod), 1000)
	if unified {
		return []setting{
			pids,
			{file: "memory.max", value: l.Memory, wanted: l.Memory > 0},
			{file: "memory.swap.max", value: 0, wanted: l.Memory > 0, optional: true},
			{file: "memory.low", value: l.MemoryReserve, wanted: l.MemoryReserve > 0},
			{file: "cpu.max", value: fmt.Sprint(quota, cpuPeriod), wanted: l.CPUs > 0},
		}
	}
	return []setting{
		pids,
		{file: "memory.limit_in_bytes", value: l.Memory, wanted: l.Memory > 0},
		{file: "memory.memsw.limit_in_bytes", value: l.Memory, wanted: l.Memory > 0, optional: true},
		{file: "memory.soft_limit_in_bytes", value: l.MemoryReserve, wanted: l.MemoryReserve > 0, optional: true},
		{file: "cpu.cfs_quota_us", value: quota, wanted: l.CPUs > 0},
	}
}

func set(folder, file string, value any) error {
	f, err := os.OpenFile(filepath.Join(folder, file), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = fmt.Fprint(f, value)
	return errors.Join(err, f.Close())
}

func words(folder, file string) []string {
	text, _ := os.ReadFile(filepath.Join(folder, file))
	return strings.Fields(string(text))
}

func (c cgroups) add(pid int) error {
	for _, folder := range c.folders() {
		if err := set(folder, "cgroup.procs", pid); err != nil {
			return err
		}
	}
	return nil
}

// view shows a sandbox its own cgroup where a container has it, so that the
// guest can name a limit that was hit, and runtimes can size themselves.
func (c cgroups) view() (view []entry) {
	if len(c) > 0 && c.unified() {
		return []entry{{Path: cgroupRoot, Source: c["memory"]}}
	}
	for controller, folder := range c {
		view = append(view, entry{Path: filepath.Join(cgroupRoot, controller), Source: folder})
	}
	return view
}

func (c cgroups) killedForMemory() bool {
	if len(c) == 0 {
		return false
	}
	counts := append(words(c["memory"], "memory.events"), words(c["memory"], "memory.oom_control")...)
	i := slices.Index(counts, "oom_kill")
	return i >= 0 && i+1 < len(counts) && counts[i+1] != "0"
}

// remove waits out the moment for which a cgroup stays busy after its last process.
func (c cgroups) remove() (failures error) {
	for _, folder := range c.folders() {
		err := unix.Rmdir(folder)
		pause, began := retry.Backoff{First: time.Millisecond, Max: 500 * time.Millisecond}, time.Now()
		for errors.Is(err, unix.EBUSY) && time.Since(began) < 2*time.Second {
			time.Sleep(pause.Next())
			err = unix.Rmdir(folder)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			failures = errors.Join(failures, &fs.PathError{Op: "remove", Path: folder, Err: err})
		}
	}
	return failures
}

// sweep removes the cgroups of programs that are gone. The kernel refuses to
// remove one that is in use, so only a neighbour's newest needs sparing.
func (c cgroups) sweep() {
	for _, parent := range c.folders() {
		children, _ := filepath.Glob(filepath.Join(parent, "toolgate-*-sb_*"))
		for _, child := range children {
			owner, _ := strconv.Atoi(strings.Split(filepath.Base(child), "-")[1])
			info, err := os.Stat(child)
			if err == nil && (errors.Is(unix.Kill(owner, 0), unix.ESRCH) || time.Since(info.ModTime()) > time.Hour) {
				_ = unix.Rmdir(child)
			}
		}
	}
}
