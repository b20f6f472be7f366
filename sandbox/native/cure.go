//go:build linux && (amd64 || arm64)

package native

import (
	"fmt"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// withCure adds to a failed start what to do about it.
func withCure(fault error) error {
	return fmt.Errorf("this host refuses the native sandbox, at %w. %s", fault, cure(fault, os.DirFS("/"), privileged()))
}

// cure finds the likeliest reason for which a host refuses sandboxes.
func cure(fault error, host fs.FS, root bool) string {
	setting := func(name string) string {
		text, _ := fs.ReadFile(host, "proc/sys/"+name)
		return strings.TrimSpace(string(text))
	}
	exists := func(path string) bool {
		_, err := fs.Stat(host, path)
		return err == nil
	}
	const orDocker = ", or use Docker (sandbox.backend: docker)"
	switch {
	case setting("user/max_user_namespaces") == "0":
		return "User namespaces are switched off: run `sudo sysctl user.max_user_namespaces=15000`" + orDocker
	case !root && setting("kernel/unprivileged_userns_clone") == "0":
		return "User namespaces are for root only: run `sudo sysctl kernel.unprivileged_userns_clone=1`" + orDocker
	case exists(".dockerenv") || exists("run/.containerenv"):
		return "This container may not make namespaces: start it with `--security-opt seccomp=unconfined " +
			"--security-opt apparmor=unconfined --security-opt systempaths=unconfined`, or give it a Docker socket"
	case !root && setting("kernel/apparmor_restrict_unprivileged_userns") == "1":
		return "AppArmor restricts user namespaces here: load the profile deploy/apparmor/toolgate, or run " +
			"`sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`" + orDocker
	case strings.Contains(fault.Error(), unix.ENOSYS.Error()):
		return "It needs Linux 5.12 or later: upgrade the kernel" + orDocker
	case strings.Contains(fault.Error(), unix.ENOSPC.Error()):
		return "No more namespaces are allowed: raise the user.max_*_namespaces sysctls" + orDocker
	}
	return "Allow this program to make user namespaces and to mount /proc in them" + orDocker
}
