//go:build linux

package guest

import (
	"errors"
	"os"
	"runtime"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

var buffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

// A tap reads the pipe to which a process and its descendants write. It reads
// for as long as any of them lives, so that a server left in the background
// neither blocks nor dies of a broken pipe; what no call wants is dropped.
type tap struct {
	pipe syscall.RawConn

	mu      sync.Mutex
	capture *capture
}

// newTap returns the end to write to, which the caller closes after handing it on.
func newTap(c *capture) (*tap, *os.File, error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return nil, nil, err
	}
	nonblock := unix.SetNonblock(ends[0], true)
	r, w := os.NewFile(uintptr(ends[0]), "output"), os.NewFile(uintptr(ends[1]), "output")
	pipe, err := r.SyscallConn()
	if err = errors.Join(nonblock, err); err != nil {
		return nil, nil, errors.Join(err, r.Close(), w.Close())
	}
	t := &tap{pipe: pipe, capture: c}
	go func() {
		defer r.Close()
		_ = pipe.Read(t.pump)
	}()
	return t, w, nil
}

// pump reads until the pipe is empty, and reports whether it has ended.
func (t *tap) pump(fd uintptr) bool {
	for {
		t.mu.Lock()
		n, err := t.read(fd)
		t.mu.Unlock()
		if n <= 0 && !errors.Is(err, unix.EINTR) {
			return !errors.Is(err, unix.EAGAIN)
		}
		runtime.Gosched() // a flood must not keep the guest from its other work
	}
}

func (t *tap) read(fd uintptr) (int, error) {
	buffer := buffers.Get().(*[64 << 10]byte)
	defer buffers.Put(buffer)
	n, err := unix.Read(int(fd), buffer[:])
	if n > 0 && t.capture != nil {
		t.capture.add(buffer[:n])
	}
	return n, err
}

// redirect sends what is written from now on to another capture, or nowhere.
// The old one first gets what is already in the pipe.
func (t *tap) redirect(c *capture) {
	t.mu.Lock()
	defer t.mu.Unlock()
	_ = t.pipe.Control(func(fd uintptr) { // fails if the pipe has been read to its end
		left, _ := unix.IoctlGetInt(int(fd), unix.TIOCINQ)
		for n := 1; left > 0 && n > 0; left -= n {
			n, _ = t.read(fd)
		}
	})
	t.capture = c
}
