//go:build !linux

package socket

import "net"

func wrap(c net.Conn) net.Conn { return c }

// CanPeek says whether Quiet works on this system.
const CanPeek = false

// Quiet would report whether the peer has neither sent anything nor hung up.
func Quiet(net.Conn) bool { return false }
