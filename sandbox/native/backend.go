//go:build linux && (amd64 || arm64)

package native

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"toolgate/sandbox"
	"toolgate/sandbox/internal/launch"
)

type backend struct {
	limits  sandbox.Limits
	program *os.File
	view    []entry
	cgroups cgroups
	info    sandbox.Info
}

// New prepares the back end, and sweeps what a killed predecessor left behind.
// Whether this host allows sandboxes shows only once one is started.
func New(options Options) (sandbox.Backend, error) {
	program, err := openProgram()
	if err != nil {
		return nil, fmt.Errorf("the native sandbox cannot read this program to start it again: %w", err)
	}
	b := &backend{
		limits:  options.Limits,
		program: program,
		view:    hostView(options.Hide),
		cgroups: findCgroups(),
	}
	if options.Packages != "" {
		b.view = append(b.view, entry{Path: sandbox.Packages, Source: resolve(options.Packages)})
	}
	b.cgroups.sweep()
	b.info = describe(b.limits, b.cgroups)
	return b, nil
}

// openProgram opens the running program, which works even after it has been
// replaced or deleted. Root's sandboxes run as another user, so they get a copy
// in memory of a program that only root may execute.
func openProgram() (*os.File, error) {
	program, err := os.Open("/proc/self/exe")
	if err != nil {
		return nil, err
	}
	if info, err := program.Stat(); !privileged() || err == nil && info.Mode()&0o001 != 0 {
		return program, nil
	}
	defer program.Close()
	fd, err := unix.MemfdCreate(guestName, unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, err
	}
	copied := os.NewFile(uintptr(fd), guestName)
	if _, err = io.Copy(copied, program); err == nil {
		_, err = unix.FcntlInt(copied.Fd(), unix.F_ADD_SEALS, unix.F_SEAL_WRITE|unix.F_SEAL_GROW|unix.F_SEAL_SHRINK)
	}
	if err != nil {
		return nil, errors.Join(err, copied.Close())
	}
	return copied, nil
}

// describe reports the limits that can be had, and makes up for missing cgroups with rlimits.
func describe(limits sandbox.Limits, groups cgroups) sandbox.Info {
	info := sandbox.Info{
		Kind:      "native",
		Isolation: "namespaces, no capabilities, seccomp",
		LimitedBy: groups.version(),
		Limits:    limits,
	}
	if !groups.reserves() {
		info.Limits.MemoryReserve = 0
	}
	if len(groups) == 0 {
		info.LimitedBy = "rlimits"
		info.Rlimits = sandbox.Rlimits{Data: limits.Memory, Processes: limits.PIDs}
		info.Limits.CPUs = 0
		info.Warnings = []string{"no cgroup can be had, so memory is limited for each process rather than for each sandbox, and CPU not at all; " +
			"give its service Delegate=yes, as the package does, or run under `systemd-run --user --scope -p Delegate=yes`, or use Docker"}
	} else if _, ok := groups["cpu"]; !ok && limits.CPUs > 0 {
		info.Limits.CPUs = 0
		info.Warnings = []string{"the cpu cgroup controller is not available, so CPU is not limited; delegate it with systemd's Delegate=yes"}
	}
	return info
}

func (b *backend) Info() sandbox.Info { return b.info }

func (b *backend) Close() error { return b.program.Close() }

func (b *backend) Start(ctx context.Context, spec sandbox.Spec) (sandbox.Process, error) {
	who, err := identify(spec)
	if err != nil {
		return nil, err
	}
	defer who.close()

	p := &process{id: launch.NewID(), limits: b.limits}
	if p.cgroups, err = b.cgroups.create(p.id, b.limits); err != nil {
		return nil, fmt.Errorf("cannot make the sandbox's cgroup: %w", err)
	}
	err = p.start(ctx, b.program, who, plan{
		View:       b.view,
		Cgroups:    p.cgroups.view(),
		Limits:     b.limits,
		Spec:       spec,
		SwitchUser: privileged(),
		Shifted:    who.shifted != nil,
	})
	if err != nil {
		_ = p.Close()
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		return nil, err
	}
	return p, nil
}
