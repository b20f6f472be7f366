package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/netip"
	"slices"
	"sync"
	"time"
)

// serviceAddress is the API server's, once the relay's shell has expanded it.
const serviceAddress = `"${KUBERNETES_PORT#tcp://}"`

// A beacon is a port of the proxy's own that takes every connection and says
// nothing. A pod that reaches it is under no NetworkPolicy, whatever the cluster says.
type beacon struct {
	address      netip.AddrPort
	controlPlane []string // the API server's own addresses
	listener     net.Listener
	serving      sync.WaitGroup
}

// openBeacon listens on the address by which this machine reaches the cluster.
func openBeacon(ctx context.Context, a *api) (*beacon, error) {
	var own netip.AddrPort
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) {
		own, _ = netip.ParseAddrPort(got.Conn.LocalAddr().String())
	}})
	var about struct {
		ServerAddressByClientCIDRs []struct{ ServerAddress string }
	}
	if err := a.call(ctx, http.MethodGet, a.server.JoinPath("api"), nil, &about); err != nil {
		return nil, err
	}
	b := &beacon{}
	for _, server := range about.ServerAddressByClientCIDRs {
		host, _, _ := net.SplitHostPort(server.ServerAddress)
		b.controlPlane = append(b.controlPlane, host)
	}
	host, err := outward(own.Addr())
	if err == nil {
		b.listener, err = net.Listen("tcp", netip.AddrPortFrom(host, 0).String())
	}
	if err != nil {
		return nil, fmt.Errorf("cannot listen for the proof that sandboxes have no network: %w", err)
	}
	b.address = netip.MustParseAddrPort(b.listener.Addr().String())
	b.serving.Go(b.serve)
	return b, nil
}

// outward replaces a loopback address, which no pod could reach anyway.
func outward(own netip.Addr) (netip.Addr, error) {
	if own.IsGlobalUnicast() {
		return own, nil
	}
	all, err := net.InterfaceAddrs()
	for _, address := range all {
		if prefix, _ := netip.ParsePrefix(address.String()); prefix.Addr().IsGlobalUnicast() {
			return prefix.Addr(), nil
		}
	}
	return own, cmp.Or(err, errors.New("this machine has only loopback addresses"))
}

// serve keeps the backlog short, as a full one would look like a firewall.
func (b *beacon) serve() {
	for {
		switch conn, err := b.listener.Accept(); {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(50 * time.Millisecond) // out of descriptors, for now
		default:
			_ = conn.Close()
		}
	}
}

// targets are the shell words for the addresses that a pod on a node must not
// reach. The API server is a second witness, in case it is the proxy's firewall
// that hides the beacon. But a policy need not keep a pod from its own node.
func (b *beacon) targets(node string) string {
	own := "'" + b.address.String() + "'"
	if slices.Contains(b.controlPlane, node) {
		return own
	}
	return own + " " + serviceAddress
}

func (b *beacon) close() error {
	defer b.serving.Wait()
	return b.listener.Close()
}
