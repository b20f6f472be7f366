package cleartext

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// smallBody is the largest body that is sent before the answer is looked for. A
// socket takes that much without the server's help. A larger one goes on the
// side, since a server may refuse it and read no further.
const smallBody = 8 << 10

// lastWords is how long a server that has stopped reading a request has to say why.
const lastWords = time.Second

var (
	writers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 2*smallBody) }}

	errLongHeader = errors.New("the answer's header is too long")
)

// A conn carries one exchange at a time.
type conn struct {
	net.Conn
	owner     *Transport
	host      string
	idleSince time.Time

	limited io.LimitedReader
	reader  *bufio.Reader // of limited
	sent    atomic.Bool   // all of the latest request
}

func newConn(owner *Transport, host string, dialled net.Conn) *conn {
	c := &conn{Conn: dialled, owner: owner, host: host, limited: io.LimitedReader{R: dialled}}
	c.reader = bufio.NewReader(&c.limited)
	return c
}

func (c *conn) close() { _ = c.Close() }

func (c *conn) exchange(request *http.Request) (*http.Response, error) {
	b := &body{conn: c, ctx: request.Context(), stop: context.AfterFunc(request.Context(), c.close)}
	c.sent.Store(false)
	if request.ContentLength <= smallBody {
		c.write(request)
	} else {
		go c.write(request)
	}
	response, err := c.read(request)
	if err != nil {
		_ = b.Close()
		return nil, b.explain(err)
	}
	b.source, b.last = response.Body, response.Close || response.StatusCode == http.StatusSwitchingProtocols
	b.ended.Store(response.Body == http.NoBody)
	response.Body = b
	return response, nil
}

// write leaves a failure to the reader, which will get either the server's reason or an error of its own.
func (c *conn) write(request *http.Request) {
	w := writers.Get().(*bufio.Writer)
	defer writers.Put(w)
	defer w.Reset(nil)
	w.Reset(c.Conn)
	// Given w itself, net/http would send the header by itself.
	if request.Write(struct{ *bufio.Writer }{w}) == nil && w.Flush() == nil {
		c.sent.Store(true)
	} else {
		time.AfterFunc(lastWords, c.close)
	}
}

// read passes over interim responses.
func (c *conn) read(request *http.Request) (*http.Response, error) {
	c.limited.N = c.owner.MaxResponseHeaderBytes
	for {
		response, err := http.ReadResponse(c.reader, request)
		switch {
		case err != nil && c.limited.N == 0:
			return nil, errLongHeader
		case err != nil:
			return nil, err
		case response.StatusCode/100 != 1 || response.StatusCode == http.StatusSwitchingProtocols:
			c.limited.N = math.MaxInt64
			return response, nil
		}
	}
}

// A body is a response's. Closing it frees the connection for another request, if this one has left it clean.
type body struct {
	conn   *conn
	ctx    context.Context
	stop   func() bool // ends the watch on ctx, and reports whether that was still on
	source io.Reader   // is never closed, which would read it to its end
	last   bool        // of its connection
	ended  atomic.Bool
	closed atomic.Bool
}

func (b *body) Read(p []byte) (int, error) {
	n, err := b.source.Read(p)
	if err == io.EOF { //nolint:errorlint // a reader never wraps it
		b.ended.Store(true)
	} else if err != nil {
		err = b.explain(err)
	}
	return n, err
}

// explain puts the cause of a cancellation in the place of the error that it has led to.
func (b *body) explain(err error) error { return cmp.Or(context.Cause(b.ctx), err) }

func (b *body) Close() error {
	if b.closed.Swap(true) {
		return nil
	}
	c, uncancelled := b.conn, b.stop()
	if uncancelled && b.ended.Load() && !b.last && c.sent.Load() && c.reader.Buffered() == 0 {
		c.owner.keep(c)
	} else {
		c.close()
	}
	return nil
}
