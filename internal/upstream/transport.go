package upstream

import (
	"compress/gzip"
	"compress/zlib"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"toolgate/internal/chat"
	"toolgate/internal/socket"
	"toolgate/internal/upstream/cleartext"
)

func newTransport() *cleartext.Transport {
	return &cleartext.Transport{Transport: &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         socket.Dialer((&net.Dialer{Timeout: 10 * time.Second}).DialContext),
		TLSHandshakeTimeout: 10 * time.Second,
		ForceAttemptHTTP2:   true,
		// A burst of thousands of streams must find its connections again.
		MaxIdleConnsPerHost:    8192,
		IdleConnTimeout:        60 * time.Second,
		MaxResponseHeaderBytes: 256 << 10,
		DisableCompression:     true, // see decompress
		HTTP2:                  &http.HTTP2Config{SendPingTimeout: 30 * time.Second, MaxReceiveBufferPerStream: 256 << 10},
	}}
}

const maxRedirects = 3

// roundTrip follows only those redirects that repeat the request at the same origin:
// any other would hand the prompt and the key to a server that nobody configured.
func roundTrip(transport http.RoundTripper, request *http.Request) (*http.Response, error) {
	for redirects := 0; ; redirects++ {
		response, err := transport.RoundTrip(request)
		if err != nil || redirects == maxRedirects || !repeats(response.StatusCode, request.Method) {
			return response, err
		}
		location := response.Header.Get("Location")
		to, err := request.URL.Parse(location)
		if err != nil || location == "" || to.Scheme != request.URL.Scheme || to.Host != request.URL.Host {
			return response, nil
		}
		_, _ = io.CopyN(io.Discard, response.Body, 2<<10) // so that its connection can be used again
		_ = response.Body.Close()
		request = request.Clone(request.Context())
		request.URL = to
		if request.GetBody != nil {
			request.Body, _ = request.GetBody() // it is made in memory
		}
	}
}

// repeats reports whether a status asks for the same request at another address.
func repeats(status int, method string) bool {
	switch status {
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther:
		return method == http.MethodGet || method == http.MethodHead
	}
	return status == http.StatusTemporaryRedirect || status == http.StatusPermanentRedirect
}

var errTimeout = errors.New("the upstream took too long")

// maxTransfer limits all that is read of one response, after decompression.
const maxTransfer = 1 << 30

// A watchedBody is a response's body with limits on time and size.
type watchedBody struct {
	source io.Reader
	closer io.Closer
	read   int64

	ctx    context.Context // of the request; ends with errTimeout, or with the caller's
	cancel context.CancelCauseFunc
	timer  *time.Timer

	limit   time.Duration
	stream  bool // the limit is on each wait, and not on the whole
	began   time.Time
	waiting atomic.Int64 // when the latest wait began, counted from began; notWaiting between a stream's reads
}

const notWaiting = -1

// watch begins the wait for a response.
func watch(ctx context.Context, limit time.Duration, stream bool) *watchedBody {
	b := &watchedBody{limit: limit, stream: stream, began: time.Now()}
	b.ctx, b.cancel = context.WithCancelCause(ctx)
	b.timer = time.AfterFunc(math.MaxInt64, b.check) // which reads b.timer
	b.timer.Reset(limit)
	return b
}

// check looks at the clock, rather than have every read reset the timer.
func (b *watchedBody) check() {
	left := b.limit
	if since := b.waiting.Load(); since != notWaiting {
		left -= time.Since(b.began) - time.Duration(since)
	}
	if left > 0 && b.ctx.Err() == nil {
		b.timer.Reset(left)
	} else {
		b.cancel(errTimeout)
	}
}

func (b *watchedBody) Read(p []byte) (int, error) {
	if b.stream { // time spent on a slow client is not the upstream's silence
		b.waiting.Store(int64(time.Since(b.began)))
		defer b.waiting.Store(notWaiting)
	}
	n, err := b.source.Read(p)
	b.read += int64(n)
	if b.read > maxTransfer {
		return n, fmt.Errorf("%w: it is longer than 1 GiB", chat.ErrMalformed)
	}
	return n, err
}

// drain reads the end of a stream that has said [DONE], so that its connection can be used again.
func (b *watchedBody) drain() {
	defer time.AfterFunc(100*time.Millisecond, func() { b.cancel(errTimeout) }).Stop()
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
