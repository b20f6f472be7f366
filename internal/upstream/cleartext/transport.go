// Package cleartext posts to HTTP servers without TLS, such as a model server on
// the same machine or in the same cluster.
//
// An http.Transport keeps two goroutines for each such connection, and passes
// every request through both. This transport keeps none, and reads on the caller's.
// All of HTTP is still net/http's: here are only the pool and the cancelling.
package cleartext

import (
	"cmp"
	"context"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"toolgate/internal/socket"
)

// sweeps is how often idle connections are looked at within their timeout.
const sweeps = 12

// A Transport is safe for concurrent use.
type Transport struct {
	// Transport takes every request that is not plain. For the others it gives DialContext,
	// MaxIdleConnsPerHost, IdleConnTimeout and MaxResponseHeaderBytes, which must all be set.
	*http.Transport

	mu   sync.Mutex
	idle map[string][]*conn // by host, the latest last; nil while no sweep is due
}

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if !socket.CanPeek || !t.isPlain(request) {
		return t.Transport.RoundTrip(request)
	}
	c, err := t.connect(request)
	if err != nil {
		_ = request.Body.Close()
		return nil, err
	}
	return c.exchange(request)
}

// isPlain reports whether a request needs no TLS, no proxy and no punycode. One
// without a body is not plain either: net/http repeats a GET if its connection was stale.
func (t *Transport) isPlain(request *http.Request) bool {
	url := request.URL
	if url.Scheme != "http" || request.ContentLength <= 0 || strings.ContainsFunc(url.Host, func(r rune) bool { return r > unicode.MaxASCII }) {
		return false
	}
	if t.Proxy == nil {
		return true
	}
	proxy, err := t.Proxy(request)
	return proxy == nil && err == nil
}

func (t *Transport) connect(request *http.Request) (*conn, error) {
	ctx, url := request.Context(), request.URL
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	for c := t.take(url.Host); c != nil; c = t.take(url.Host) {
		if socket.Quiet(c.Conn) {
			return c, nil
		}
		c.close() // as the server has, or is about to
	}
	dialled, err := t.DialContext(ctx, "tcp", net.JoinHostPort(url.Hostname(), cmp.Or(url.Port(), "80")))
	if err != nil {
		return nil, err
	}
	return newConn(t, url.Host, dialled), nil
}

// take returns an idle connection, or nil.
func (t *Transport) take(host string) *conn {
	t.mu.Lock()
	defer t.mu.Unlock()
	idle := t.idle[host]
	if len(idle) == 0 {
		return nil
	}
	last := len(idle) - 1
	c := idle[last]
	t.idle[host] = slices.Delete(idle, last, last+1)
	return c
}

// keep makes a connection idle, if there is room for it.
func (t *Transport) keep(c *conn) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.idle[c.host]) >= t.MaxIdleConnsPerHost {
		c.close()
		return
	}
	if t.idle == nil {
		t.idle = map[string][]*conn{}
		time.AfterFunc(t.IdleConnTimeout/sweeps, t.sweep)
	}
	c.idleSince = time.Now()
	t.idle[c.host] = append(t.idle[c.host], c)
}

// sweep closes what has been idle for too long, or has been closed by its server.
func (t *Transport) sweep() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closeIdle(func(c *conn) bool { return time.Since(c.idleSince) >= t.IdleConnTimeout || !socket.Quiet(c.Conn) })
	if len(t.idle) > 0 {
		time.AfterFunc(t.IdleConnTimeout/sweeps, t.sweep)
	} else {
		t.idle = nil
	}
}

// CloseIdleConnections is that of an http.Transport.
func (t *Transport) CloseIdleConnections() {
	t.Transport.CloseIdleConnections()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closeIdle(func(*conn) bool { return true })
}

func (t *Transport) closeIdle(unwanted func(*conn) bool) {
	for host, idle := range t.idle {
		var kept []*conn
		for _, c := range idle {
			if unwanted(c) {
				c.close()
			} else {
				kept = append(kept, c)
			}
		}
		t.idle[host] = kept
	}
	maps.DeleteFunc(t.idle, func(_ string, idle []*conn) bool { return idle == nil })
}
