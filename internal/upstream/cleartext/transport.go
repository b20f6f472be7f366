// Package cleartext reaches HTTP servers that have no TLS, as a model server on
// the same machine or in the same cluster has not.
//
// An http.Transport keeps two goroutines for each such connection, and passes
// every request through both. This transport writes and reads on the caller's.
// All of HTTP is still net/http's: here are only the pool and the cancelling.
package cleartext

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"toolgate/internal/socket"
)

// A Transport is safe for concurrent use.
type Transport struct {
	// Transport takes what needs TLS or a proxy. For the rest it gives DialContext,
	// MaxIdleConnsPerHost, IdleConnTimeout and MaxResponseHeaderBytes, which must all be set.
	*http.Transport

	mu   sync.Mutex
	idle map[string][]*conn // by host, the latest last
}

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if !socket.CanPeek || request.URL.Scheme != "http" || t.proxied(request) {
		return t.Transport.RoundTrip(request)
	}
	c, err := t.connect(request)
	if err != nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, err
	}
	return c.exchange(request)
}

func (t *Transport) proxied(request *http.Request) bool {
	if t.Proxy == nil {
		return false
	}
	proxy, err := t.Proxy(request)
	return proxy != nil || err != nil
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
		time.AfterFunc(t.IdleConnTimeout, t.expire)
	}
	c.idleSince = time.Now()
	t.idle[c.host] = append(t.idle[c.host], c)
}

// expire closes what has been idle for too long, and comes again for as long as anything is idle.
func (t *Transport) expire() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if next := t.closeIdle(t.IdleConnTimeout); next > 0 {
		time.AfterFunc(next, t.expire)
	} else {
		t.idle = nil
	}
}

// CloseIdleConnections is that of an http.Transport.
func (t *Transport) CloseIdleConnections() {
	t.Transport.CloseIdleConnections()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closeIdle(0)
}

// closeIdle closes the connections that have been idle for so long. It returns when the next will have, or 0 if none is left.
func (t *Transport) closeIdle(limit time.Duration) (next time.Duration) {
	for host, idle := range t.idle {
		t.idle[host] = slices.DeleteFunc(idle, func(c *conn) bool {
			left := limit - time.Since(c.idleSince)
			if left <= 0 {
				c.close()
			} else if next == 0 || left < next {
				next = left
			}
			return left <= 0
		})
	}
	return next
}
