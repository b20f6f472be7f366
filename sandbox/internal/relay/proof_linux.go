package relay

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// policyTimeout is how late a cluster may apply a NetworkPolicy.
	policyTimeout = 15 * time.Second

	// An address is out of reach if none of so many connections to it, begun a
	// pause apart, is made in that time. So a lost packet proves nothing.
	attempts = 6
	pause    = 50 * time.Millisecond
)

// blocked are the ways in which a firewall may refuse a connection at once.
var blocked = []unix.Errno{unix.EPERM, unix.EACCES, unix.ENETUNREACH, unix.EHOSTUNREACH, unix.ECONNREFUSED}

// awaitIsolation returns "" once all the addresses, at which something is known
// to listen, are out of reach. After the timeout it returns one that is not.
func awaitIsolation(addresses []string, timeout time.Duration) (reached string, err error) {
	if len(addresses) == 0 {
		return "", errors.New("no address was given")
	}
	for deadline := time.Now().Add(timeout); ; {
		if reached, err = reach(addresses); reached == "" || time.Now().After(deadline) {
			return reached, err
		}
	}
}

// reach returns an address that takes a connection, or "". It asks the kernel
// how each attempt has fared, since a dialler's timeout would also run out
// while this process waits for a CPU.
func reach(addresses []string) (string, error) {
	sockets := map[int]string{}
	defer func() {
		for fd := range sockets {
			_ = unix.Close(fd)
		}
	}()
	for range attempts {
		for _, address := range addresses {
			fd, err := beginConnecting(address)
			if err != nil {
				return "", fmt.Errorf("%s: %w", address, err)
			}
			sockets[fd] = address
		}
		time.Sleep(pause)
		for fd, address := range sockets {
			if _, err := unix.Getpeername(fd); err == nil {
				return address, nil
			}
		}
	}
	return "", nil
}

func beginConnecting(address string) (fd int, err error) {
	to, err := netip.ParseAddrPort(address)
	if err != nil {
		return 0, err
	}
	family, peer := unix.AF_INET6, unix.Sockaddr(&unix.SockaddrInet6{Addr: to.Addr().As16(), Port: int(to.Port())})
	if to.Addr().Is4() {
		family, peer = unix.AF_INET, &unix.SockaddrInet4{Addr: to.Addr().As4(), Port: int(to.Port())}
	}
	if fd, err = unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_NONBLOCK, 0); err != nil {
		return 0, err
	}
	if errno, failed := errors.AsType[unix.Errno](unix.Connect(fd, peer)); failed && errno != unix.EINPROGRESS && !slices.Contains(blocked, errno) {
		return 0, errors.Join(errno, unix.Close(fd))
	}
	return fd, nil
}
