package sandbox

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/yamux"

	"toolgate/sandbox/internal/wire"
)

const (
	maxCallouts = 64   // served at once; more are closed
	maxStreams  = 1024 // open or half closed, beyond which the guest is hostile
	maxUnread   = 4    // callouts whose first frame is being read; more wait their turn
)

// Outlet is all that code in a sandbox can reach outside it. Its functions are
// called concurrently, and must return when their context ends.
type Outlet struct {
	// Tools are the names that `import tools` offers to Python.
	Tools []string
	// Tool runs one of Tools with a JSON object of arguments, under the context
	// of the Python call that asked. The text of an error becomes a tools.ToolError.
	Tool func(ctx context.Context, name string, arguments json.RawMessage) (string, error)
	// Proxy serves a connection made to HTTP_PROXY or HTTPS_PROXY, which are
	// set only when it is not nil. The connection is closed when it returns.
	Proxy func(ctx context.Context, conn net.Conn)
}

// A connection is an outlet with the token that opens it.
type connection struct {
	Outlet
	token  string
	egress *scope
}

// Connect opens an outlet, in place of any earlier one, under a new token that
// only this sandbox learns. The function returned revokes the token, ends the
// connections that were made with it, and waits for them.
func (s *Sandbox) Connect(outlet Outlet) (disconnect func()) {
	c := &connection{Outlet: outlet, token: rand.Text(), egress: newScope(context.Background())}
	s.outlet.Store(c)
	return func() {
		s.outlet.CompareAndSwap(c, nil)
		c.egress.end()
	}
}

// serveCallouts answers the streams that the guest opens, until the sandbox is gone.
func (s *Sandbox) serveCallouts() {
	var running sync.WaitGroup
	defer close(s.served)
	defer running.Wait()
	slots, unread := make(chan struct{}, maxCallouts), make(chan struct{}, maxUnread)
	for {
		stream, err := s.session.AcceptStream()
		if err != nil {
			_ = s.lost()
			return
		}
		if s.session.NumStreams() > maxStreams {
			_ = s.violation("too many streams")
			return
		}
		select {
		case slots <- struct{}{}:
			running.Go(func() {
				defer func() { <-slots }()
				s.serveCallout(calloutConn{stream}, unread)
			})
		default:
			_ = stream.Close()
		}
	}
}

func (s *Sandbox) serveCallout(conn net.Conn, unread chan struct{}) {
	defer conn.Close()
	var callout wire.Callout
	_ = conn.SetReadDeadline(time.Now().Add(patience))
	unread <- struct{}{}
	err := wire.Read(conn, &callout)
	<-unread
	if err != nil || len(callout.Arguments) > maxInput || len(callout.Tool)+len(callout.Token) > wire.MaxPath {
		return
	}
	_ = conn.SetReadDeadline(time.Time{})

	c := s.outlet.Load()
	if c == nil || subtle.ConstantTimeCompare([]byte(callout.Token), []byte(c.token)) != 1 {
		c = &connection{} // offers nothing
	}
	if callout.Egress {
		s.serveEgress(c, conn)
		return
	}
	text, err := s.callTool(c, callout)
	if err != nil {
		text = err.Error()
	}
	_ = conn.SetWriteDeadline(time.Now().Add(patience))
	_ = wire.Write(conn, wire.Result{Text: firstBytes(text, wire.MaxText), Failed: err != nil})
}

func (s *Sandbox) serveEgress(c *connection, conn net.Conn) {
	if c.Proxy == nil {
		const refusal = "HTTP/1.1 403 Forbidden\r\nConnection: close\r\n\r\nThe sandbox has no network access just now.\n"
		_, _ = conn.Write([]byte(refusal))
		return
	}
	c.egress.do(func(ctx context.Context) {
		defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
		c.Proxy(ctx, conn)
	})
}

func (s *Sandbox) callTool(c *connection, callout wire.Callout) (text string, err error) {
	cell := s.cell.Load()
	err = errors.New("tools can be called only while the code that calls them is being waited for")
	switch {
	case c.Tool == nil || cell == nil:
	case !slices.Contains(c.Tools, callout.Tool):
		err = errors.New("there is no such tool; dir(tools) lists them")
	case len(callout.Arguments) == 0 || callout.Arguments[0] != '{':
		err = errors.New("give a tool's arguments by keyword")
	default:
		cell.do(func(ctx context.Context) { text, err = c.Tool(ctx, callout.Tool, callout.Arguments) })
	}
	return text, err
}

// A calloutConn closes as a socket does. A yamux stream alone would go on
// reading until the guest had closed its side too.
type calloutConn struct{ *yamux.Stream }

func (c calloutConn) CloseWrite() error { return c.Stream.Close() }

func (c calloutConn) Close() error {
	_ = c.SetDeadline(time.Unix(1, 0))
	return c.Stream.Close()
}

// A scope lends its context to work that others start, until it ends.
type scope struct {
	ctx     context.Context
	cancel  context.CancelFunc
	working sync.RWMutex
}

func newScope(parent context.Context) *scope {
	ctx, cancel := context.WithCancel(parent)
	return &scope{ctx: ctx, cancel: cancel}
}

// do runs work, unless the scope has ended.
func (s *scope) do(work func(context.Context)) {
	s.working.RLock()
	defer s.working.RUnlock()
	if s.ctx.Err() == nil {
		work(s.ctx)
	}
}

// end cancels the work under way and waits for it.
func (s *scope) end() {
	s.cancel()
	s.working.Lock()
	defer s.working.Unlock()
}
