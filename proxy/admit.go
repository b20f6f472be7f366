package proxy

import (
	"cmp"
	"fmt"
	"net/http"
	"runtime/debug"
	"strings"

	"github.com/labstack/echo/v4"

	"toolgate/internal/chat"
	"toolgate/internal/event"
	"toolgate/internal/front"
	"toolgate/internal/upstream"
)

// public runs a handler that needs no key. Whatever it returns or panics with
// is rendered, in the form of the route's front or else the request's, and
// the request is reported once.
func (s *Server) public(f *front.Front, h front.Handler) echo.HandlerFunc {
	return func(c echo.Context) error {
		s.handlers.Add(1)
		defer s.handlers.Done()
		x := front.NewExchange(c, s.settings.Load(), s.runner)
		x.Front = cmp.Or(s.owner(c.Request(), f), x.Front)
		x.End(runRecovering(x, h))
		return nil
	}
}

// owner returns the front that claims a request, else the route's own, which may be nil.
func (s *Server) owner(r *http.Request, routes *front.Front) *front.Front {
	for i := range s.opts.Fronts {
		if f := &s.opts.Fronts[i]; f.Owns != nil && f.Owns(r) {
			return f
		}
	}
	return routes
}

// runRecovering runs h, and returns a panic as an error.
func runRecovering(x *front.Exchange, h front.Handler) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	return h(x)
}

// admit counts a request as in flight, if there is room for one more of its key's.
func (s *Server) admit(x *front.Exchange) error { return s.load.Admit(x, s.opts.Keys.Several()) }

// authenticated runs a handler for a caller who is allowed in.
func (s *Server) authenticated(h front.Handler) front.Handler {
	return func(x *front.Exchange) error {
		if cameFromSelf(x.Request().Header) {
			return errCircle
		}
		if err := s.authenticate(x); err != nil {
			return err
		}
		if err := s.admit(x); err != nil {
			return err
		}
		x.Summary.Started = true
		_ = s.opts.Events.Emit(x.Ctx(), x.Scope, event.RequestStart{
			Route:       x.Summary.Route,
			Traceparent: x.Request().Header.Get("Traceparent"),
			Tracestate:  x.Request().Header.Get("Tracestate"),
		})
		return h(x)
	}
}

// keyed serves one of the proxy's own routes that needs a key.
func (s *Server) keyed(h front.Handler) echo.HandlerFunc { return s.public(nil, s.authenticated(h)) }

var errCircle = &chat.Error{
	Status:  http.StatusBadRequest, // a 5xx would be retried, round the same circle
	Code:    "upstream_error",
	Message: "the proxy's upstream is the proxy itself; set base_url to a model server",
}

// cameFromSelf reports whether this very process sent the request.
func cameFromSelf(header http.Header) bool {
	for _, via := range header["Via"] {
		if strings.Contains(via, upstream.Via) {
			return true
		}
	}
	return false
}
