//go:build linux

package guest

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	// diskWorkers bounds the operations that may each block a thread.
	diskWorkers = 4
	// spareThreads covers them, the runtime's own, a fork and the reaper.
	spareThreads = diskWorkers + 8
)

// Main serves the proxy until standard input ends, and never returns. Because
// the guest kills processes, it refuses to run except as process 1.
func Main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "guest:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

func run() error {
	if os.Getpid() != 1 {
		return errors.New("this program runs only as process 1 of a sandbox")
	}
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return fmt.Errorf("hiding from tool code: %w", err)
	}
	// Caught rather than ignored, since children would inherit that.
	signal.Notify(make(chan os.Signal, 1))
	unix.Umask(0o022)
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(50)
	makeThreads(spareThreads)

	channel, err := standardStreams()
	if err != nil {
		return err
	}
	// Main may be called during initialisation, when this goroutine is bound to
	// its thread and slow to wake.
	done := make(chan error)
	go func() { done <- serve(channel) }()
	return <-done
}

// makeThreads leaves the runtime with n idle threads, which it never gives up.
// A Go program dies if it needs a thread and the pids have run out.
func makeThreads(n int) {
	var locked, finished sync.WaitGroup
	locked.Add(n)
	for range n {
		finished.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		})
	}
	finished.Wait()
}

type streams struct{ in, out *os.File }

func (s streams) Read(p []byte) (int, error)  { return s.in.Read(p) }
func (s streams) Write(p []byte) (int, error) { return s.out.Write(p) }
func (s streams) Close() error                { return errors.Join(s.in.Close(), s.out.Close()) }

// standardStreams returns input and output in non-blocking mode, in which waiting takes no thread.
func standardStreams() (streams, error) {
	for fd := range 3 {
		_ = unix.Fchmod(fd, 0) // gVisor lets /proc/1/fd be opened, but heeds the mode; Linux needs neither
	}
	if err := errors.Join(unix.SetNonblock(0, true), unix.SetNonblock(1, true)); err != nil {
		return streams{}, fmt.Errorf("preparing the standard streams: %w", err)
	}
	return streams{os.NewFile(0, "input"), os.NewFile(1, "output")}, nil
}
