package disk

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
)

const (
	// slice is enough for SQLite to open its databases and commit a few changes.
	slice  = 512 << 10
	slices = 8
)

// A Ballast is a file that holds room on a disk for when something else has
// filled it. It is given up a slice at a time, since whatever filled the disk
// may take that too. Its failures cost only that room, and are not reported.
type Ballast struct {
	mu   sync.Mutex
	path string
}

// NewBallast returns the ballast of a folder. It writes nothing.
func NewBallast(dir string) *Ballast { return &Ballast{path: filepath.Join(dir, "ballast")} }

func (b *Ballast) size() int64 {
	info, err := os.Stat(b.path)
	if err != nil {
		return 0
	}
	return info.Size()
}

// Release frees a slice, if the disk has less than one to spare.
func (b *Ballast) Release() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if s := Measure(filepath.Dir(b.path)); s.Total > 0 && s.Free < slice {
		_ = os.Truncate(b.path, max(b.size()-slice, 0))
	}
}

// Restore brings the ballast to its full size, if the disk has several times that to spare.
func (b *Ballast) Restore() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.size() >= slices*slice || Measure(filepath.Dir(b.path)).Free < 3*slices*slice {
		return
	}
	noise := make([]byte, slices*slice) // zeros would take no room where files are compressed
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	_ = os.WriteFile(b.path, noise, 0o600)
}
