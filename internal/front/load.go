package front

import (
	"net/http"
	"time"

	"toolgate/internal/capacity"
	"toolgate/internal/chat"
)

var (
	errTooManyRequests = overloaded("this replica runs as many requests as max_requests_in_flight allows, or this key's share of them; try again shortly")
	errTooManyBytes    = overloaded("this replica holds as many request bytes as max_bytes_in_flight allows, or this key's share of them; try again shortly")
)

func overloaded(message string) *chat.Error {
	return &chat.Error{Status: http.StatusServiceUnavailable, Code: "overloaded", Message: message, RetryAfter: time.Second}
}

// Load counts what is in flight. Past a limit nothing queues: the caller hears
// at once, and can go to another replica.
type Load struct {
	requests capacity.Shares
	bytes    capacity.Shares
}

// A share is one request's part of the load.
type share struct {
	load   *Load
	key    string
	shared bool
	limit  int64 // on the bytes of all requests
	bytes  int64
}

// Admit counts an exchange as in flight until it ends, if there is room for it.
// shared says that there are other keys, for which its own must leave room.
func (l *Load) Admit(x *Exchange, shared bool) error {
	if !l.requests.Take(x.Scope.Key, 1, int64(x.Settings.MaxRequestsInFlight), shared) {
		return errTooManyRequests
	}
	x.share = &share{load: l, key: x.Scope.Key, shared: shared, limit: int64(x.Settings.MaxBytesInFlight)}
	return nil
}

// Charge counts bytes that the exchange is about to hold in memory as in flight
// until it ends, or refuses them. After Start it counts nothing.
func (x *Exchange) Charge(n int64) error { return x.share.charge(n) }

func (s *share) charge(n int64) error {
	if s == nil {
		return nil
	}
	if !s.load.bytes.Take(s.key, n, s.limit, s.shared) {
		return errTooManyBytes
	}
	s.bytes += n
	return nil
}

func (s *share) leave() {
	if s != nil {
		s.load.requests.Return(s.key, 1)
		s.load.bytes.Return(s.key, s.bytes)
	}
}
