package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// A process is a child that serves on loopback.
type process struct {
	cmd    *exec.Cmd
	exited chan struct{}
}

// start runs a program with its output in a file, and waits until it listens on addr.
func start(ctx context.Context, dir, addr, program string, args ...string) (*process, error) {
	log, err := os.CreateTemp(dir, "*.log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p := &process{cmd: exec.Command(program, args...), exited: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = log, log
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = p.cmd.Wait() // The log says why it ended.
		close(p.exited)
	}()
	err = p.await(ctx, func() error {
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			return err
		}
		return conn.Close()
	})
	if err != nil {
		p.stop()
		output, _ := os.ReadFile(log.Name())
		return nil, fmt.Errorf("%s did not start: %w\n%s", filepath.Base(program), err, output)
	}
	return p, nil
}

// await tries until it succeeds, the process exits or ctx ends.
func (p *process) await(ctx context.Context, try func() error) error {
	for {
		err := try()
		if err == nil {
			return nil
		}
		select {
		case <-p.exited:
			return err
		case <-ctx.Done():
			return err
		case <-time.After(5 * time.Millisecond):
		}
	}
}

func (p *process) pid() int { return p.cmd.Process.Pid }

// stop ignores the errors of signalling, which mean that the process has gone.
func (p *process) stop() {
	_ = p.cmd.Process.Signal(syscall.SIGTERM)
	select {
	case <-p.exited:
	case <-time.After(15 * time.Second):
		_ = p.cmd.Process.Kill()
		<-p.exited
	}
}

// cpuTime is the time that a process's threads have spent on a core, in user
// and kernel code, to the nanosecond. For pid 0 it is zero.
func cpuTime(pid int) (total time.Duration, err error) {
	if pid == 0 {
		return 0, nil
	}
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	for _, thread := range threads {
		var running time.Duration
		stat, _ := os.ReadFile(thread) // The thread may have ended.
		if _, err := fmt.Sscan(string(stat), &running); err == nil {
			total += running
		}
	}
	if total == 0 {
		return 0, fmt.Errorf("/proc has no CPU time for process %d; measuring needs Linux, and the process must be running", pid)
	}
	return total, nil
}

// residentMB is a process's resident memory, in millions of bytes.
func residentMB(pid int) (float64, error) { return statusMB(pid, "VmRSS:") }

// privateMB leaves out the pages of the program's file, which the kernel shares and may drop.
func privateMB(pid int) (float64, error) { return statusMB(pid, "RssAnon:") }

func statusMB(pid int, field string) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	_, value, _ := strings.Cut(string(status), field)
	var kib float64
	_, err = fmt.Sscan(value, &kib)
	return kib * 1024 / 1e6, err
}
