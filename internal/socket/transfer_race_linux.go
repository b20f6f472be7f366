//go:build race

package socket

import "syscall"

// transfer uses the usual calls here, since only they tell the race detector what was touched, and in what order.
func transfer(trap, fd uintptr, p []byte) (int, syscall.Errno) {
	call := syscall.Read
	if trap == syscall.SYS_WRITE {
		call = syscall.Write
	}
	n, err := call(int(fd), p)
	errno, _ := err.(syscall.Errno) //nolint:errorlint // they return nothing else
	return n, errno
}
