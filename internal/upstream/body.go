package upstream

import (
	"io"
	"net"
	"net/http"
	"sync"
)

// setBody gives a request the body that render appends.
func setBody(request *http.Request, render func([]byte) []byte) {
	body := newPooledBody(render)
	request.GetBody = func() (io.ReadCloser, error) { return newPooledBody(render), nil }
	request.Body, request.ContentLength = body, int64(len(body.unread))
}

// hugeBody is the size from which a body is worth not copying.
const hugeBody = 2 << 20

// setPieces keeps no piece that has been sent, since some are copies: net.Buffers lets go of each as it is read.
func setPieces(request *http.Request, render func() [][]byte) {
	pieces := net.Buffers(render())
	for _, piece := range pieces {
		request.ContentLength += int64(len(piece))
	}
	request.Body = io.NopCloser(&pieces)
	request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(new(net.Buffers(render()))), nil }
}

var bodyBuffers = sync.Pool{New: func() any { return new([]byte) }}

// A pooledBody gives its memory back once it has been sent, since net/http holds
// on to a request for as long as its answer streams.
type pooledBody struct {
	mu     sync.Mutex // net/http may close a body while it reads it
	buffer *[]byte
	unread []byte
	err    error
}

func newPooledBody(render func([]byte) []byte) *pooledBody {
	buffer := bodyBuffers.Get().(*[]byte)
	*buffer = render((*buffer)[:0])
	return &pooledBody{buffer: buffer, unread: *buffer}
}

func (b *pooledBody) Read(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.err != nil {
		return 0, b.err
	}
	n := copy(p, b.unread)
	b.unread = b.unread[n:]
	if len(b.unread) == 0 {
		b.release(io.EOF)
	}
	return n, nil
}

func (b *pooledBody) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.err == nil {
		b.release(http.ErrBodyReadAfterClose)
	}
	return nil
}

func (b *pooledBody) release(err error) {
	if cap(*b.buffer) <= hugeBody {
		bodyBuffers.Put(b.buffer)
	}
	b.buffer, b.unread, b.err = nil, nil, err
}
