//go:build linux && (amd64 || arm64)

package native

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"toolgate/sandbox"
	"toolgate/sandbox/internal/launch"
)

const namespaces = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID |
	unix.CLONE_NEWNET | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS

// builderCapabilities hold within the new namespaces only, and are all gone before the guest starts.
var builderCapabilities = []uintptr{
	unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_SETPCAP, unix.CAP_SETUID, unix.CAP_SETGID, unix.CAP_DAC_READ_SEARCH,
}

// A process is process 1 of a sandbox, so the kernel ends all the others with
// it. It exits when its input closes, so it cannot outlive this program.
type process struct {
	id      string
	limits  sandbox.Limits
	cgroups cgroups

	cmd       *exec.Cmd
	in        io.WriteCloser
	out       *os.File
	lastWords launch.LastWords
	exited    chan struct{}

	closing  sync.Once
	closeErr error
}

// start returns once the sandbox is built and its guest is executing.
func (p *process) start(ctx context.Context, program *os.File, who identity, plan plan) error {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	ours, theirs := os.NewFile(uintptr(fds[0]), "builder"), os.NewFile(uintptr(fds[1]), "builder")
	defer ours.Close()
	err = p.spawn(who, []*os.File{theirs, program, who.shifted})
	theirs.Close()
	if err != nil {
		return withCure(fmt.Errorf("creating namespaces: %w", err))
	}
	defer context.AfterFunc(ctx, func() { _ = p.cmd.Process.Kill() })()

	// The builder waits for its plan, so it does nothing outside its cgroup.
	if err := p.cgroups.add(p.cmd.Process.Pid); err != nil {
		return fmt.Errorf("cannot move the sandbox into its cgroup: %w", err)
	}
	if err := json.NewEncoder(ours).Encode(plan); err != nil {
		return errors.Join(fmt.Errorf("the sandbox ended before it was built: %w", err), p.Cause())
	}
	if fault, _ := io.ReadAll(ours); len(fault) > 0 {
		return withCure(errors.New(string(fault)))
	}
	return ctx.Err()
}

func (p *process) spawn(who identity, files []*os.File) (err error) {
	cmd := &exec.Cmd{
		Path:       fmt.Sprintf("/proc/self/fd/%d", programFD),
		Args:       []string{builderName},
		Env:        guestEnviron,
		Dir:        "/",
		Stderr:     &p.lastWords,
		ExtraFiles: files,
		SysProcAttr: &syscall.SysProcAttr{
			Setsid:                     true,
			Cloneflags:                 namespaces,
			UidMappings:                []syscall.SysProcIDMap{{ContainerID: launch.User, HostID: who.uid, Size: 1}},
			GidMappings:                []syscall.SysProcIDMap{{ContainerID: launch.User, HostID: who.gid, Size: 1}},
			GidMappingsEnableSetgroups: privileged(),
			AmbientCaps:                builderCapabilities,
		},
	}
	// Not StdoutPipe, which Wait would close before its last bytes were read.
	var stdout *os.File
	if p.out, stdout, err = os.Pipe(); err != nil {
		return err
	}
	defer stdout.Close()
	cmd.Stdout = stdout
	if p.in, err = cmd.StdinPipe(); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	p.cmd, p.exited = cmd, make(chan struct{})
	go func() {
		defer close(p.exited)
		_ = cmd.Wait()
	}()
	return nil
}

func (p *process) ID() string                  { return p.id }
func (p *process) Read(b []byte) (int, error)  { return p.out.Read(b) }
func (p *process) Write(b []byte) (int, error) { return p.in.Write(b) }

func (p *process) Cause() error {
	select {
	case <-p.exited:
	case <-time.After(time.Second): // the streams close a moment before the exit
		return nil
	}
	if p.cmd.ProcessState.ExitCode() < 0 && p.cgroups.killedForMemory() {
		return launch.OutOfMemory(p.limits)
	}
	return p.lastWords.Explain(p.cmd.ProcessState.String())
}

func (p *process) Close() error {
	p.closing.Do(func() {
		if p.cmd != nil {
			_ = p.cmd.Process.Kill()
			<-p.exited
		}
		_ = p.out.Close()
		p.closeErr = p.cgroups.remove()
	})
	return p.closeErr
}
