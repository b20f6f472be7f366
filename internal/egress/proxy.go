package egress

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"toolgate/internal/event"
	"toolgate/internal/policy"
)

const (
	maxHeader     = 64 << 10
	headerTimeout = 30 * time.Second
)

// Serve lets sandboxed code reach the hosts in policy.egress. It handles one request
// or tunnel on client, until either side or ctx ends it, and closes client.
// It calls emit with its verdict, and connects to nothing unless that call succeeds.
func Serve(ctx context.Context, p *policy.Policy, client net.Conn, emit func(event.Egress) error) {
	defer closeWith(ctx, client)()
	_ = client.SetReadDeadline(time.Now().Add(headerTimeout))
	fromClient, endOfHeader := limitHeader(client)
	request, err := http.ReadRequest(fromClient)
	if err != nil {
		reply(client, http.StatusBadRequest, "this is an HTTP proxy, and it could not read the request")
		return
	}
	endOfHeader()
	_ = client.SetReadDeadline(time.Time{})

	host, port, ok := target(request)
	if !ok {
		reply(client, http.StatusBadRequest, "ask for an absolute http:// URL, or CONNECT to host:port")
		return
	}
	server, err := connect(ctx, p, host, port, emit)
	if err != nil {
		replyError(client, host, err)
		return
	}
	defer closeWith(ctx, server)()
	if request.Method == http.MethodConnect {
		tunnel(client, fromClient, server)
	} else {
		forward(client, request, server)
	}
}

// closeWith closes conn when ctx ends or the returned function is called.
func closeWith(ctx context.Context, conn net.Conn) (closeNow func()) {
	stop := context.AfterFunc(ctx, func() { hangUp(conn) })
	return func() {
		stop()
		hangUp(conn)
	}
}

// hangUp also sets a deadline, since closing a multiplexed stream does not end a read of it.
func hangUp(conn net.Conn) {
	_ = conn.SetDeadline(time.Now())
	_ = conn.Close()
}

// limitHeader returns a reader that gives at most maxHeader bytes until lift is called.
func limitHeader(r io.Reader) (limited *bufio.Reader, lift func()) {
	limit := &io.LimitedReader{R: r, N: maxHeader}
	return bufio.NewReader(limit), func() { limit.N = math.MaxInt64 }
}

func target(request *http.Request) (host string, port uint16, ok bool) {
	const maxHost = 253
	host, portText := request.URL.Hostname(), request.URL.Port()
	if request.Method != http.MethodConnect {
		if request.URL.Scheme != "http" {
			return "", 0, false
		}
		portText = cmp.Or(portText, "80")
	}
	number, err := strconv.ParseUint(portText, 10, 16)
	odd := strings.ContainsFunc(host, func(r rune) bool { return r <= ' ' || r > '~' })
	return host, uint16(number), err == nil && host != "" && len(host) <= maxHost && !odd
}

var errUnrecorded = errors.New("the audit trail cannot be written")

func connect(ctx context.Context, p *policy.Policy, host string, port uint16, emit func(event.Egress) error) (net.Conn, error) {
	address := net.JoinHostPort(host, strconv.Itoa(int(port)))
	recordAllowed := sync.OnceValue(func() error {
		if emit(event.Egress{Host: address, Verdict: string(policy.Allow)}) != nil {
			return errUnrecorded
		}
		return nil
	})
	var server net.Conn
	err := refusal(p.Egress(host, port))
	if err == nil {
		server, err = dial(ctx, p, address, recordAllowed)
	}
	// The connection has failed in both cases, whether or not that can be recorded.
	if refused, ok := errors.AsType[*Refusal](err); ok {
		_ = emit(event.Egress{Host: address, Verdict: string(policy.Deny), Reason: refused.Reason})
	} else if err != nil {
		_ = recordAllowed()
	}
	return server, err
}

func replyError(client io.Writer, host string, err error) {
	if refused, ok := errors.AsType[*Refusal](err); ok {
		reply(client, http.StatusForbidden, refused.Reason)
	} else if errors.Is(err, errUnrecorded) {
		reply(client, http.StatusServiceUnavailable, fmt.Sprintf("%s was not contacted, because %v", host, errUnrecorded))
	} else {
		reply(client, http.StatusBadGateway, host+" could not be reached")
	}
}

// reply also puts the reason in the status line, which is all that most clients show of a failed CONNECT.
func reply(client io.Writer, status int, reason string) {
	fmt.Fprintf(client, "HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s\n",
		status, reason, len(reason)+1, reason)
}
