package front

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"toolgate/internal/chat"
)

// A client has ReadGrace to send its request, and a second more for each
// minReadRate bytes that it has sent.
const (
	ReadGrace   = 10 * time.Second
	minReadRate = 16 << 10
)

// trustedBody is the most that is allocated before any of a body has arrived.
const trustedBody = 1 << 20

// unsizedBody is the first buffer for a body that does not announce its length.
const unsizedBody = 16 << 10

var errTooSlow = &chat.Error{
	Status:  http.StatusRequestTimeout,
	Code:    "request_timeout",
	Message: fmt.Sprintf("the request arrived too slowly; send it within %s, or faster than %d KiB a second", ReadGrace, minReadRate>>10),
}

// ReadBody reads the whole request, within the limits on its size, its pace and
// the bytes in flight. Calling it again returns the same.
func (x *Exchange) ReadBody() ([]byte, error) {
	if x.body != nil {
		return x.body, nil
	}
	req, limit := x.Request(), int64(x.Settings.MaxRequestSize)
	paced, err := x.openBody()
	if err != nil {
		return nil, err
	}
	if req.ContentLength > limit {
		return nil, tooLarge(x)
	}
	var body []byte
	var charged int64
	for {
		if len(body) == cap(body) {
			// One spare byte shows the end of the body, or that it goes on.
			size := req.ContentLength + 1
			if req.ContentLength < 0 {
				size = min(max(2*int64(len(body)), unsizedBody), limit+1)
			}
			if err := x.Charge(size - charged); err != nil {
				return nil, err
			}
			charged = size
			if body == nil && size > trustedBody {
				size = unsizedBody // a client that only announces much gets no memory for it
			}
			body = append(make([]byte, 0, size), body...)
		}
		n, err := paced.Read(body[len(body):cap(body)])
		body = body[:len(body)+n]
		switch {
		case int64(len(body)) > limit:
			return nil, tooLarge(x)
		case errors.Is(err, io.EOF):
			x.body = body
			return body, nil
		case err != nil:
			return nil, err
		}
	}
}

// A pacedBody gives a client more time as it sends more. Its errors, but for io.EOF, are *chat.Error.
type pacedBody struct {
	x    *Exchange
	read int64
}

func (x *Exchange) openBody() (*pacedBody, error) {
	if encoding := x.Request().Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return nil, chat.Invalid("", "the request has a Content-Encoding; send it uncompressed")
	}
	return &pacedBody{x: x}, nil
}

func (b *pacedBody) Read(p []byte) (int, error) {
	n, err := b.x.Request().Body.Read(p)
	b.read += int64(n)
	switch {
	case errors.Is(err, io.EOF):
		return n, io.EOF
	case errors.Is(err, os.ErrDeadlineExceeded):
		return n, errTooSlow
	case err != nil:
		return n, chat.Invalid("", "the request broke off after %d bytes", b.read)
	}
	earned := time.Duration(b.read/minReadRate) * time.Second
	_ = http.NewResponseController(b.x.Response()).SetReadDeadline(b.x.began.Add(ReadGrace + earned))
	return n, nil
}

func tooLarge(x *Exchange) error {
	return &chat.Error{
		Status:  http.StatusRequestEntityTooLarge,
		Code:    "request_too_large",
		Message: fmt.Sprintf("the request is larger than %s; send less, or raise max_request_size", x.Settings.MaxRequestSize),
	}
}
