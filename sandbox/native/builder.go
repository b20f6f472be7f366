//go:build linux && (amd64 || arm64)

package native

import (
	"encoding/json"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"toolgate/sandbox"
	"toolgate/sandbox/guest"
	"toolgate/sandbox/internal/launch"
)

// The program is started twice in a sandbox, and knows its part by its name.
const (
	builderName = "toolgate-sandbox-builder"
	guestName   = "toolgate-guest"
)

// What the builder inherits.
const (
	planFD    = 3 + iota // brings the plan, and takes back a fault or closes on success
	programFD            // the running program
	shiftedFD            // the workspace, if plan.Shifted
)

var guestEnviron = []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}

// A plan tells the builder what to build.
type plan struct {
	View       []entry
	Cgroups    []entry
	Limits     sandbox.Limits
	Spec       sandbox.Spec
	SwitchUser bool // the builder starts as the host's root
	Shifted    bool
}

func init() {
	if len(os.Args) != 1 || os.Getpid() != 1 {
		return
	}
	switch os.Args[0] {
	case builderName:
		channel := os.NewFile(planFD, "plan")
		fmt.Fprint(channel, build(channel))
		os.Exit(1)
	case guestName:
		guest.Main()
		os.Exit(0)
	}
}

// build turns fresh namespaces into a sandbox, and returns only if it fails.
// Capabilities and filters belong to a thread: init functions stay on one, and
// executing the guest afresh leaves no other.
func build(channel *os.File) error {
	var p plan
	if err := json.NewDecoder(channel).Decode(&p); err != nil {
		return fmt.Errorf("reading the plan: %w", err)
	}
	root := rootFS{plan: p}
	for _, step := range []struct {
		doing string
		do    func() error
	}{
		{"gathering mounts", root.gather},
		{"leaving root", p.switchUser},
		{"building the file system", root.assemble},
		{"setting the host name", func() error { return unix.Sethostname([]byte(launch.Hostname)) }},
		{"raising the loopback interface", raiseLoopback},
		{"hiding the host's cgroups", func() error { return unix.Unshare(unix.CLONE_NEWCGROUP) }},
		{"forbidding core dumps", func() error { return unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{}) }},
		{"closing inherited files", func() error { return unix.CloseRange(planFD, ^uint(0)>>32, unix.CLOSE_RANGE_CLOEXEC) }},
		{"dropping capabilities", dropCapabilities},
		{"loading the seccomp filter", func() error { return loadFilter(p.Shifted) }},
	} {
		if err := step.do(); err != nil {
			return fmt.Errorf("%s: %w", step.doing, err)
		}
	}
	return fmt.Errorf("starting the guest: %w", unix.Exec("/proc/self/exe", []string{guestName}, guestEnviron))
}

func (p plan) switchUser() error {
	if !p.SwitchUser {
		return nil
	}
	if err := syscall.Setgroups(nil); err != nil {
		return err
	}
	if err := syscall.Setresgid(launch.User, launch.User, launch.User); err != nil {
		return err
	}
	return syscall.Setresuid(launch.User, launch.User, launch.User)
}

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}

// dropCapabilities empties every set, and bars all ways of regaining any.
func dropCapabilities() error {
	for capability := uintptr(0); ; capability++ {
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); err == unix.EINVAL {
			break // past the last that this kernel knows
		} else if err != nil {
			return err
		}
	}
	var none [2]unix.CapUserData
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]); err != nil {
		return err
	}
	return unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
}
