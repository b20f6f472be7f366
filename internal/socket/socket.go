// Package socket makes TCP connections cheaper to read and write.
//
// Go announces each system call to its scheduler, in case the call blocks. In a
// process that is mostly idle, as one that relays streams is, that wakes the
// scheduler's monitor thread, which then polls every 20 µs. This costs more than
// the read itself, and a socket of Go's never blocks. So on Linux, small reads and
// writes go unannounced. Waiting, deadlines and errors remain those of package net.
package socket

import (
	"context"
	"net"
)

// A DialFunc is a net.Dialer's DialContext.
type DialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// Dialer returns dial with cheaper connections.
func Dialer(dial DialFunc) DialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		c, err := dial(ctx, network, address)
		return wrap(c), err
	}
}

// Listener returns l with cheaper connections.
func Listener(l net.Listener) net.Listener { return listener{l} }

type listener struct{ net.Listener }

func (l listener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	return wrap(c), err
}
