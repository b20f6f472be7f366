package upstream

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"sync"
)

// smallBody is the most of a request's body that may stay in memory while its answer streams.
const smallBody = 8 << 10

// setBody gives a request a body of about size bytes, which render appends.
func setBody(request *http.Request, size int, render func([]byte) []byte) {
	if size <= smallBody { // net/http sends a bytes.Reader in one write with the header
		data := render(nil)
		request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil }
		request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(data)), int64(len(data))
		return
	}
	body := newLargeBody(render)
	request.GetBody = func() (io.ReadCloser, error) { return newLargeBody(render), nil }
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

// A largeBody gives its memory back once it has been sent, since net/http holds
// on to a request for as long as its answer streams.
type largeBody struct {
	mu     sync.Mutex // net/http may close a body while it reads it
	buffer *[]byte
	unread []byte
	err    error
}

func newLargeBody(render func([]byte) []byte) *largeBody {
	buffer := bodyBuffers.Get().(*[]byte)
	*buffer = render((*buffer)[:0])
	return &largeBody{buffer: buffer, unread: *buffer}
}

func (b *largeBody) Read(p []byte) (int, error) {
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

func (b *largeBody) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.err == nil {
		b.release(http.ErrBodyReadAfterClose)
	}
	return nil
}

func (b *largeBody) release(err error) {
	if cap(*b.buffer) <= hugeBody {
		bodyBuffers.Put(b.buffer)
	}
	b.buffer, b.unread, b.err = nil, nil, err
}
