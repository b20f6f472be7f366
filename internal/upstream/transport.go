package upstream

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"toolgate/internal/chat"
)

func newClient(transport http.RoundTripper) *http.Client {
	if transport == nil {
		transport = &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
			TLSHandshakeTimeout: 10 * time.Second,
			ForceAttemptHTTP2:   true,
			// A burst of thousands of streams must find its connections again.
			MaxIdleConnsPerHost:    8192,
			IdleConnTimeout:        60 * time.Second,
			MaxResponseHeaderBytes: 256 << 10,
			WriteBufferSize:        smallBody,
			DisableCompression:     true, // see decompress
			HTTP2:                  &http.HTTP2Config{SendPingTimeout: 30 * time.Second, MaxReceiveBufferPerStream: 256 << 10},
		}
	}
	return &http.Client{Transport: transport, CheckRedirect: checkRedirect}
}

// checkRedirect follows only what repeats the request at the same origin: any
// other would hand the prompt and the key to a server that nobody configured.
func checkRedirect(next *http.Request, earlier []*http.Request) error {
	first := earlier[0]
	if len(earlier) > 3 || next.Method != first.Method || next.URL.Scheme != first.URL.Scheme || next.URL.Host != first.URL.Host {
		return http.ErrUseLastResponse
	}
	return nil
}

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
	if b.unread = b.unread[n:]; len(b.unread) == 0 {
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

var errTimeout = errors.New("the upstream took too long")

// maxTransfer limits all that is read of one response, after decompression.
const maxTransfer = 1 << 30

// A watchedBody is a response's body with limits on time and size.
type watchedBody struct {
	source  io.Reader
	closer  io.Closer
	cancel  context.CancelCauseFunc
	timer   *time.Timer
	silence time.Duration // the longest wait for one read; 0 leaves the timer running
	read    int64
}

func (b *watchedBody) Read(p []byte) (int, error) {
	if b.silence > 0 { // time spent on a slow client is not the upstream's silence
		b.timer.Reset(b.silence)
		defer b.timer.Stop()
	}
	n, err := b.source.Read(p)
	if b.read += int64(n); b.read > maxTransfer {
		return n, fmt.Errorf("%w: it is longer than 1 GiB", chat.ErrMalformed)
	}
	return n, err
}

// drain reads the end of a stream that has said [DONE], so that its connection can be used again.
func (b *watchedBody) drain() {
	b.silence = 0
	b.timer.Reset(100 * time.Millisecond)
	_, _ = io.CopyN(io.Discard, b, 4<<10)
}

func (b *watchedBody) Close() error {
	b.timer.Stop()
	defer b.cancel(nil)
	if b.closer == nil {
		return nil
	}
	return b.closer.Close()
}

// decompress undoes the response's encoding, also one that was not asked for.
// Streams ask for none, since a decompressor is most of an open stream's memory.
func (b *watchedBody) decompress(response *http.Response) (err error) {
	b.source, b.closer = response.Body, response.Body
	switch encoding := strings.ToLower(response.Header.Get("Content-Encoding")); encoding {
	case "", "identity":
		return nil
	case "gzip", "x-gzip":
		b.source, err = gzip.NewReader(response.Body)
	case "deflate":
		b.source, err = zlib.NewReader(response.Body)
	default:
		err = fmt.Errorf("%w: its encoding %.20q was not asked for", chat.ErrMalformed, encoding)
	}
	if err != nil {
		b.source = http.NoBody
	}
	response.Header.Del("Content-Encoding")
	response.Header.Del("Content-Length")
	response.ContentLength = -1
	return err
}
