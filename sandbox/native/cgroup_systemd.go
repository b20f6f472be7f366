//go:build linux && (amd64 || arm64)

package native

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// systemd owns every cgroup of a host that it runs, but for those that it has
// delegated. Elsewhere it may take controllers away at any time, and with them
// the limits of running sandboxes.

// unitOf returns the cgroup of the service or scope that holds a cgroup, or "".
func unitOf(root, folder string) string {
	for ; len(folder) > len(root); folder = filepath.Dir(folder) {
		if kind := filepath.Ext(folder); kind == ".service" || kind == ".scope" {
			return folder
		}
	}
	return ""
}

// delegated reads the mark that systemd leaves. Before version 251 only root could.
func delegated(unit string) bool {
	for _, name := range []string{"user.delegate", "trusted.delegate"} {
		var value [1]byte
		if _, err := unix.Getxattr(unit, name, value[:]); err == nil {
			return value[0] == '1'
		}
	}
	return false
}

// askForScope has systemd move this process out of a scope that it shares, such
// as a terminal's, into a delegated one. It reports whether that has happened.
// A service stays where its unit has put it.
func askForScope() bool {
	own, pid := membership(), strconv.Itoa(os.Getpid())
	if !strings.HasPrefix(own, "0::") || !strings.HasSuffix(own, ".scope\n") {
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	manager, scope := "--user", fmt.Sprintf("toolgate-%s.scope", pid)
	if privileged() {
		manager = "--system"
	}
	request := exec.CommandContext(ctx, "busctl", manager, "call",
		"org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager",
		"StartTransientUnit", "ssa(sv)a(sa(sv))", scope, "fail", "2", "PIDs", "au", "1", pid, "Delegate", "b", "true", "0")
	if request.Run() != nil {
		return false
	}
	for !strings.Contains(membership(), scope) && ctx.Err() == nil {
		time.Sleep(5 * time.Millisecond) // systemd answers first, and acts then
	}
	return ctx.Err() == nil
}
