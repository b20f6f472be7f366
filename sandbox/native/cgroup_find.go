//go:build linux && (amd64 || arm64)

package native

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

var controllers = []string{"memory", "pids", "cpu"}

// findCgroups returns the cgroup under which this process may make limited
// children, or none.
func findCgroups() cgroups {
	membership, _ := os.ReadFile("/proc/self/cgroup")
	return findCgroupsIn(cgroupRoot, string(membership))
}

func findCgroupsIn(root, membership string) cgroups {
	found := cgroups{}
	for line := range strings.Lines(membership) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) != 3 {
			continue
		}
		names, path := fields[1], fields[2]
		if names == "" && len(words(root, "cgroup.controllers")) > 0 {
			return findUnified(root, filepath.Join(root, path))
		}
		for name := range strings.SplitSeq(names, ",") {
			if folder := filepath.Join(root, name, path); slices.Contains(controllers, name) && writable(folder) {
				found[name] = folder
			}
		}
	}
	return found.ifEnough()
}

// findUnified returns the nearest cgroup, from own upwards, that is ours to
// write and hands its controllers down.
func findUnified(root, own string) cgroups {
	delegate(own)
	for folder := own; strings.HasPrefix(folder, root) && writable(folder); folder = filepath.Dir(folder) {
		found := cgroups{}
		for _, name := range words(folder, "cgroup.subtree_control") {
			if slices.Contains(controllers, name) {
				found[name] = folder
			}
		}
		if found.ifEnough() != nil {
			return found
		}
	}
	return nil
}

// delegate makes a cgroup that this process has to itself hand its controllers
// down. Only one without processes may, so the process first moves into a leaf.
// Whether it worked shows in cgroup.subtree_control.
func delegate(own string) {
	const leaf = "toolgate-proxy"
	alone := slices.Equal(words(own, "cgroup.procs"), []string{strconv.Itoa(os.Getpid())})
	if !alone || filepath.Base(own) == leaf {
		return
	}
	_ = os.Mkdir(filepath.Join(own, leaf), 0o755)
	if set(filepath.Join(own, leaf), "cgroup.procs", os.Getpid()) != nil {
		return
	}
	for _, name := range controllers {
		_ = set(own, "cgroup.subtree_control", "+"+name)
	}
}

func (c cgroups) ifEnough() cgroups {
	if c["memory"] == "" || c["pids"] == "" {
		return nil
	}
	return c
}

func writable(folder string) bool {
	return unix.Access(folder, unix.W_OK) == nil && unix.Access(filepath.Join(folder, "cgroup.procs"), unix.W_OK) == nil
}
