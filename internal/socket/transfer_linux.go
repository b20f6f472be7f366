//go:build !race

package socket

import (
	"syscall"
	"unsafe"
)

// transfer makes one read or write, unannounced. p is not empty.
func transfer(trap, fd uintptr, p []byte) (int, syscall.Errno) {
	n, _, errno := syscall.RawSyscall(trap, fd, uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)))
	return int(n), errno
}
