//go:build linux

package guest

import (
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"toolgate/sandbox/internal/wire"
)

// everyone is, to kill(2), all processes but the guest.
const everyone = -1

// signalTime is how long the processes get to heed a signal that they cannot refuse.
const signalTime = 2 * time.Second

// stopAll ends every process. With a grace, they are asked first.
func stopAll(grace time.Duration) {
	none := func() bool { return len(allPids()) == 0 }
	if grace > 0 {
		_ = unix.Kill(everyone, unix.SIGTERM)
		_ = unix.Kill(everyone, unix.SIGCONT)
		waitUntil(grace, none)
	}
	waitUntil(signalTime, func() bool {
		_ = unix.Kill(everyone, unix.SIGKILL)
		return none()
	})
}

// freezing keeps one freeze from being undone by the end of another.
var freezing sync.Mutex

// freeze suspends every process from its reply until its stream is closed.
// Those that were suspended already stay so.
func freeze(c *call) {
	freezing.Lock()
	defer freezing.Unlock()
	before := slices.DeleteFunc(allPids(), isRunning)
	waitUntil(signalTime, func() bool {
		_ = unix.Kill(everyone, unix.SIGSTOP)
		return !slices.ContainsFunc(allPids(), isRunning)
	})
	_ = wire.Write(c.stream, wire.Reply{})
	<-c.watch().Done()
	for _, pid := range allPids() {
		if !slices.Contains(before, pid) {
			_ = unix.Kill(pid, unix.SIGCONT)
		}
	}
}

func waitUntil(limit time.Duration, done func() bool) {
	for deadline := time.Now().Add(limit); !done() && time.Now().Before(deadline); {
		time.Sleep(2 * time.Millisecond)
	}
}
