// Package egress is the way out to the network for what a model asks for: a
// dialer that judges each address, and an allowlisting HTTP proxy for sandboxes.
package egress

import (
	"context"
	"net"
	"net/netip"
	"syscall"
	"time"

	"toolgate/internal/policy"
)

const dialTimeout = 15 * time.Second

// A Refusal is the error for a connection that policy does not allow. Its text names the host.
type Refusal struct{ Reason string }

func (r *Refusal) Error() string { return r.Reason }

func refusal(verdict policy.Verdict) error {
	if verdict.Decision == policy.Allow {
		return nil
	}
	return &Refusal{verdict.Reason}
}

// Dial connects to host:port over TCP. Each address is judged after the name
// has been resolved, on the socket that is about to connect to it, so neither
// an odd spelling nor a second DNS answer can lead elsewhere.
func Dial(ctx context.Context, p *policy.Policy, address string) (net.Conn, error) {
	return dial(ctx, p, address, func() error { return nil })
}

// dial calls passed before it connects to an address that is allowed.
func dial(ctx context.Context, p *policy.Policy, address string, passed func() error) (net.Conn, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	if err := refusal(p.Host(host)); err != nil {
		return nil, err
	}
	dialer := net.Dialer{
		Timeout: dialTimeout,
		Control: func(_, resolved string, _ syscall.RawConn) error {
			dialled, err := netip.ParseAddrPort(resolved)
			if err != nil {
				return &Refusal{address + " does not name a host"}
			}
			if err := refusal(p.Address(host, dialled)); err != nil {
				return err
			}
			return passed()
		},
	}
	return dialer.DialContext(ctx, "tcp", address)
}
