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
	found := findCgroupsIn(cgroupRoot, membership())
	if found == nil && askForScope() {
		return findCgroupsIn(cgroupRoot, membership())
	}
	return found
}

func membership() string {
	text, _ := os.ReadFile("/proc/self/cgroup")
	return string(text)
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
// write and hands its controllers down. It keeps within what systemd has delegated.
func findUnified(root, own string) cgroups {
	top := root
	alone := slices.Equal(words(own, "cgroup.procs"), []string{strconv.Itoa(os.Getpid())})
	switch unit := unitOf(root, own); {
	case unit == "":
		if alone {
			handDown(own)
		}
	case delegated(unit), !privileged() && (alone || filepath.Base(own) == proxyLeaf):
		top = unit
		handDown(own)
	default:
		return nil
	}
	for folder := own; strings.HasPrefix(folder, top) && writable(folder); folder = filepath.Dir(folder) {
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

const proxyLeaf = "toolgate-proxy"

// handDown makes a cgroup hand its controllers down. Only one without processes
// may, so they first move into a leaf. Whether it worked shows in cgroup.subtree_control.
func handDown(own string) {
	if filepath.Base(own) == proxyLeaf {
		return
	}
	leaf := filepath.Join(own, proxyLeaf)
	_ = os.Mkdir(leaf, 0o755)
	for _, pid := range words(own, "cgroup.procs") {
		_ = set(leaf, "cgroup.procs", pid)
	}
	for _, name := range controllers {
		_ = set(own, "cgroup.subtree_control", "+"+name)
	}
}

// reserves reports whether a child's reserve of memory would count. Under v2 a
// cgroup is protected no better than each of those above it.
func (c cgroups) reserves() bool {
	for folder := c["memory"]; c.unified() && len(folder) > len(cgroupRoot); folder = filepath.Dir(folder) {
		if slices.Equal(words(folder, "memory.low"), []string{"0"}) {
			return false
		}
	}
	return len(c) > 0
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
