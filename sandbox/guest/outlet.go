//go:build linux

package guest

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"net"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/yamux"

	"toolgate/sandbox/internal/wire"
)

// maxRelays bounds the connections that each port serves at once. More wait.
const maxRelays = 28

var proxyVariables = []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"}

// An outlet has two loopback ports, opened on first use, whose connections
// lead out through the channel. The proxy decides what becomes of them.
type outlet struct {
	session *yamux.Session

	mu           sync.Mutex
	token        string
	proxy, tools int
}

// proxyURL returns the value of HTTP_PROXY for a call, or "". The guest adds the
// token itself, so that it is in no URL and outlasts no process that holds one.
func (o *outlet) proxyURL(run wire.Run) (string, error) {
	if !run.Egress {
		return "", nil
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.token = run.Token
	err := listen(&o.proxy, o.serveProxy)
	return fmt.Sprintf("http://127.0.0.1:%d", o.proxy), err
}

// toolPort returns where Python sends its callouts, or 0.
func (o *outlet) toolPort(run wire.Run) (int, error) {
	if len(run.Tools) == 0 {
		return 0, nil
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	err := listen(&o.tools, o.serveTool)
	return o.tools, err
}

// listen serves a new port for as long as the guest lives, unless port is set already.
func listen(port *int, serve func(net.Conn)) error {
	if *port != 0 {
		return nil
	}
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return fmt.Errorf("opening a loopback port: %w", err)
	}
	*port = listener.Addr().(*net.TCPAddr).Port
	go func() {
		relays := make(chan struct{}, maxRelays)
		for {
			conn, err := listener.Accept()
			if err != nil {
				time.Sleep(50 * time.Millisecond) // out of descriptors or memory, for now
				continue
			}
			relays <- struct{}{}
			go func() {
				defer func() { <-relays }()
				defer conn.Close()
				serve(conn)
			}()
		}
	}()
	return nil
}

func (o *outlet) serveTool(conn net.Conn) {
	if stream, err := o.session.Open(); err == nil {
		relay(conn, conn, stream)
	}
}

func (o *outlet) serveProxy(conn net.Conn) {
	r := bufio.NewReaderSize(conn, 16<<10)
	first, err := r.ReadSlice('\n')
	if err != nil {
		return
	}
	line := string(first)
	if o.serveLocally(conn, r, line) {
		return
	}
	stream, err := o.session.Open()
	if err != nil {
		return
	}
	o.mu.Lock()
	callout := wire.Callout{Token: o.token, Egress: true}
	o.mu.Unlock()
	_ = wire.Write(stream, callout) // if it fails, so does the relay
	relay(conn, io.MultiReader(strings.NewReader(line), r), stream)
}

// serveLocally connects a request for a loopback port to a server in the
// sandbox, if one listens there. NO_PROXY cannot do this, because it would also
// hide a loopback port of the proxy's host that the operator has listed.
func (o *outlet) serveLocally(conn net.Conn, rest io.Reader, requestLine string) bool {
	fields := strings.Fields(requestLine)
	if len(fields) != 3 {
		return false
	}
	method, target, version := fields[0], fields[1], fields[2]
	tunnel := method == "CONNECT"
	if tunnel {
		target = "//" + target
	}
	u, err := url.Parse(target)
	if err != nil {
		return false
	}
	host := strings.Replace(u.Hostname(), "localhost", "127.0.0.1", 1)
	address, err := netip.ParseAddrPort(net.JoinHostPort(host, cmp.Or(u.Port(), "80")))
	if err != nil || !address.Addr().IsLoopback() && !address.Addr().IsUnspecified() || o.listensOn(address.Port()) {
		return false
	}
	server, err := net.DialTCP("tcp", nil, net.TCPAddrFromAddrPort(address))
	if err != nil {
		return false
	}
	defer server.Close()
	if tunnel {
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
	} else {
		fmt.Fprintf(server, "%s %s %s\r\nConnection: close\r\n", method, u.RequestURI(), version)
	}
	relay(conn, rest, halfCloser{server})
	return true
}

// listensOn reports whether a port is one of the outlet's own, whose numbers may by chance be those of a server outside.
func (o *outlet) listensOn(port uint16) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return int(port) == o.proxy || int(port) == o.tools
}

// halfCloser makes a socket close as a yamux stream does: for writing only.
type halfCloser struct{ *net.TCPConn }

func (h halfCloser) Close() error { return h.CloseWrite() }

// relay copies both ways until the far side has said all it will.
func relay(near io.Writer, fromNear io.Reader, far net.Conn) {
	go func() {
		_, _ = io.Copy(far, fromNear)
		_ = far.Close()
	}()
	_, _ = io.Copy(near, far)
	_ = far.SetDeadline(time.Unix(1, 0))
}
