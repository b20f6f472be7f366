//go:build linux

package guest

import (
	"os"
	"sync"

	"toolgate/sandbox/internal/wire"
)

const (
	maxSpill   = 8 << 20
	keptSpills = 3 // /tmp is memory, so older ones are removed
)

// A capture keeps the two ends of an output. Once they no longer hold all of
// it, it also writes the output to a file.
type capture struct {
	half       int
	head, tail []byte
	total      int64
	spill      *os.File
	spilled    int64
	full       bool // the file takes no more
}

func newCapture(limit int) *capture { return &capture{half: limit / 2} }

func (c *capture) add(p []byte) {
	if limit := int64(2 * c.half); c.total <= limit && c.total+int64(len(p)) > limit {
		c.spill = newSpill()
		c.save(c.head)
		c.save(c.tail)
	}
	c.save(p)
	c.total += int64(len(p))

	n := min(len(p), c.half-len(c.head))
	c.head = append(c.head, p[:n]...)
	c.tail = append(c.tail, p[n:]...)
	if len(c.tail) > 2*c.half {
		c.tail = append(c.tail[:0], c.tail[len(c.tail)-c.half:]...)
	}
}

func (c *capture) save(p []byte) {
	if c.spill == nil || c.full {
		return
	}
	n, _ := c.spill.Write(p[:min(int64(len(p)), maxSpill-c.spilled)])
	c.spilled += int64(n)
	c.full = n < len(p)
}

// finish puts the output in exit.
func (c *capture) finish(exit *wire.Exit) {
	exit.Head, exit.Tail, exit.Total = c.head, c.tail[max(len(c.tail)-c.half, 0):], c.total
	if c.spill != nil && c.spill.Close() == nil && c.spilled > 0 {
		exit.Spill, exit.Spilled = c.spill.Name(), c.spilled
	}
}

var spills struct {
	sync.Mutex
	names []string
}

// newSpill returns a new file, or nil if there is no room for one.
func newSpill() *os.File {
	spills.Lock()
	defer spills.Unlock()
	if len(spills.names) == keptSpills {
		_ = os.Remove(spills.names[0])
		spills.names = spills.names[1:]
	}
	file, err := os.CreateTemp("/tmp", "output-*.txt")
	if err != nil {
		return nil
	}
	spills.names = append(spills.names, file.Name())
	return file
}
