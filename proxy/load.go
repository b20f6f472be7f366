package proxy

import (
	"net/http"
	"sync/atomic"
	"time"

	"toolgate/internal/chat"
)

var (
	errTooManyRequests = overloaded("this replica runs as many requests as max_requests_in_flight allows; try again shortly")
	errTooManyBytes    = overloaded("this replica holds as many request bytes as max_bytes_in_flight allows; try again shortly")
	errShuttingDown    = overloaded("the proxy is shutting down; send the request again")
)

func overloaded(message string) *chat.Error {
	return &chat.Error{Status: http.StatusServiceUnavailable, Code: "overloaded", Message: message, RetryAfter: time.Second}
}

// load counts what is in flight. Past a limit nothing queues: the caller hears
// at once, and can go to another replica.
type load struct {
	requests atomic.Int64
	bytes    atomic.Int64
}

func (l *load) enter(x *exchange) bool {
	return addWithin(&l.requests, 1, int64(x.settings.MaxRequestsInFlight))
}

// charge counts n more bytes against x, until it leaves.
func (l *load) charge(x *exchange, n int64) bool {
	if !addWithin(&l.bytes, n, int64(x.settings.MaxBytesInFlight)) {
		return false
	}
	x.charged += n
	return true
}

func (l *load) leave(x *exchange) {
	l.requests.Add(-1)
	l.bytes.Add(-x.charged)
}

func addWithin(counter *atomic.Int64, n, limit int64) bool {
	if counter.Add(n) > limit {
		counter.Add(-n)
		return false
	}
	return true
}
