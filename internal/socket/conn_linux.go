package socket

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
)

// maxSize keeps an unannounced call short, since the garbage collector must wait for it.
const maxSize = 64 << 10

type conn struct {
	*net.TCPConn
	in, out direction
}

// wrap leaves anything but a TCP connection as it is.
func wrap(c net.Conn) net.Conn {
	tcp, ok := c.(*net.TCPConn)
	if !ok {
		return c
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return c
	}
	w := &conn{TCPConn: tcp}
	w.in = direction{name: "read", trap: syscall.SYS_READ, raw: raw, try: w.in.call}
	w.out = direction{name: "write", trap: syscall.SYS_WRITE, raw: raw, try: w.out.call}
	return w
}

// CanPeek says whether Quiet works on this system.
const CanPeek = true

// Quiet reports whether the peer has neither sent anything nor hung up. It does not
// wait. After false, which is also the answer for a connection that is not this
// package's, the connection is of no more use.
func Quiet(c net.Conn) bool {
	own, ok := c.(*conn)
	if !ok {
		return false
	}
	var errno syscall.Errno
	err := own.in.raw.Read(func(fd uintptr) bool {
		_, errno = transfer(syscall.SYS_READ, fd, make([]byte, 1))
		return true
	})
	return err == nil && errno == syscall.EAGAIN
}

func (c *conn) Read(p []byte) (int, error) {
	if len(p) == 0 || len(p) > maxSize {
		return c.TCPConn.Read(p)
	}
	n, err := c.in.move(c, p)
	if n == 0 && err == nil {
		err = io.EOF
	}
	return n, err
}

func (c *conn) Write(p []byte) (int, error) {
	if len(p) == 0 || len(p) > maxSize {
		return c.TCPConn.Write(p)
	}
	return c.out.move(c, p)
}

// A direction holds the read or the write that is under way, so that neither allocates.
type direction struct {
	name string
	trap uintptr
	raw  syscall.RawConn
	try  func(fd uintptr) bool // call, for raw

	mu    sync.Mutex
	data  []byte
	moved int
	errno syscall.Errno
}

func (d *direction) move(c net.Conn, p []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.data, d.moved = p, 0
	err := d.await()
	d.data = nil
	switch {
	case err != nil:
		err = errors.Unwrap(err) // a deadline, or Close
	case d.errno != 0:
		err = os.NewSyscallError(d.name, d.errno)
	default:
		return d.moved, nil
	}
	return d.moved, &net.OpError{Op: d.name, Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: err}
}

// await calls whenever the socket may be ready, until that is done.
func (d *direction) await() error {
	if d.trap == syscall.SYS_READ {
		return d.raw.Read(d.try)
	}
	return d.raw.Write(d.try)
}

// call reads once or writes all, unless the socket is not ready for that.
func (d *direction) call(fd uintptr) (done bool) {
	for {
		var n int
		n, d.errno = transfer(d.trap, fd, d.data[d.moved:])
		switch d.errno {
		case 0:
			d.moved += n
			if d.trap == syscall.SYS_READ || d.moved == len(d.data) {
				return true
			}
		case syscall.EINTR:
		default:
			return d.errno != syscall.EAGAIN
		}
	}
}
