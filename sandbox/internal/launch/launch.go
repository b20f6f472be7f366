// Package launch holds what the back ends agree on, so that a sandbox looks
// the same from inside whichever of them started it.
package launch

import (
	"crypto/rand"
	"fmt"
	"strings"
	"sync"

	"toolgate/sandbox"
)

const (
	// User is the user and group id of everything in a sandbox.
	User = 1000
	// Hostname is every sandbox's.
	Hostname = "sandbox"
	// GuestPIDs are granted on top of the limit, for the guest's own threads.
	GuestPIDs = 32
)

// NewID returns a name that is unique across machines and restarts.
func NewID() string { return "sb_" + strings.ToLower(rand.Text()[:16]) }

// TmpSize is the size of /tmp. Its files count as memory, so it must fill up
// well before they could get the guest killed.
func TmpSize(limits sandbox.Limits) int64 { return limits.Memory / 4 }

// ShmSize is the size of /dev/shm, which counts as memory too.
func ShmSize(limits sandbox.Limits) int64 { return limits.Memory / 16 }

// OutOfMemory is the cause of a guest's death at the memory limit.
func OutOfMemory(limits sandbox.Limits) error {
	return fmt.Errorf("it was killed at its memory limit of %d MiB", limits.Memory>>20)
}

const lastWordsLimit = 2 << 10

// LastWords keeps the start of what a guest writes to its standard error,
// which is where a Go program names its fatal fault.
type LastWords struct {
	mu   sync.Mutex
	text []byte
}

func (w *LastWords) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.text = append(w.text, p[:min(len(p), lastWordsLimit-len(w.text))]...)
	return len(p), nil
}

// Explain adds the first line that the guest wrote to how it ended.
func (w *LastWords) Explain(ending string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	line, _, _ := strings.Cut(strings.TrimSpace(string(w.text)), "\n")
	if line == "" {
		return fmt.Errorf("its guest ended (%s)", ending)
	}
	return fmt.Errorf("its guest ended (%s), saying %q", ending, line)
}
