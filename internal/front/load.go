package front

import (
	"net/http"
	"sync/atomic"
	"time"

	"toolgate/internal/chat"
)

var (
	errTooManyRequests = overloaded("this replica runs as many requests as max_requests_in_flight allows; try again shortly")
	errTooManyBytes    = overloaded("this replica holds as many request bytes as max_bytes_in_flight allows; try again shortly")
)

func overloaded(message string) *chat.Error {
	return &chat.Error{Status: http.StatusServiceUnavailable, Code: "overloaded", Message: message, RetryAfter: time.Second}
}

// Load counts what is in flight. Past a limit nothing queues: the caller hears
// at once, and can go to another replica.
type Load struct {
	requests atomic.Int64
	bytes    atomic.Int64
}

// A share is one request's part of the load.
type share struct {
	load  *Load
	bytes int64
}

// Admit counts an exchange as in flight until it ends, if there is room for it.
func (l *Load) Admit(x *Exchange) error {
	if !addWithin(&l.requests, 1, int64(x.Settings.MaxRequestsInFlight)) {
		return errTooManyRequests
	}
	x.share = &share{load: l}
	return nil
}

// charge counts n more bytes against the exchange.
func (x *Exchange) charge(n int64) error {
	if !addWithin(&x.share.load.bytes, n, int64(x.Settings.MaxBytesInFlight)) {
		return errTooManyBytes
	}
	x.share.bytes += n
	return nil
}

func (s *share) leave() {
	if s != nil {
		s.load.requests.Add(-1)
		s.load.bytes.Add(-s.bytes)
	}
}

func addWithin(counter *atomic.Int64, n, limit int64) bool {
	if counter.Add(n) > limit {
		counter.Add(-n)
		return false
	}
	return true
}
