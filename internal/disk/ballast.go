package disk

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
)

const (
	// part is enough for SQLite to open its databases and commit a few changes.
	part  = 512 << 10
	parts = 8
)

// A Ballast is a file that holds room on a disk for when something else has
// filled it. It is given up a part at a time, since whatever filled the disk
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

// Release frees a part, if the disk has less than one to spare.
func (b *Ballast) Release() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if s := Measure(filepath.Dir(b.path)); s.Total > 0 && s.Free < part {
		_ = os.Truncate(b.path, max(b.size()-part, 0))
	}
}

// Restore brings the ballast to its full size, if the disk has several times that to spare.
func (b *Ballast) Restore() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.size() >= parts*part || Measure(filepath.Dir(b.path)).Free < 3*parts*part {
		return
	}
	noise := make([]byte, parts*part) // zeros would take no room where files are compressed
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	_ = os.WriteFile(b.path, noise, 0o600)
}
