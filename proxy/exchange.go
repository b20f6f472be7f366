package proxy

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"runtime/debug"
	"time"

	"github.com/labstack/echo/v4"

	"toolgate/internal/config"
	"toolgate/internal/event"
)

// An exchange is one HTTP request and its response.
type exchange struct {
	echo.Context
	settings *settings
	began    time.Time

	key         *config.Key // nil on public routes
	callerToken string      // goes upstream; set only in open mode

	scope    event.Scope
	summary  event.RequestEnd
	charged  int64 // bytes counted as in flight
	stream   *streamWriter
	ranTools bool
	renewed  time.Time // when the deadline for writing was last set
}

type handler func(*exchange) error

// public runs a handler that needs no key. Whatever it returns or panics with
// is rendered here, and the request is reported once.
func (s *Server) public(h handler) echo.HandlerFunc {
	return func(c echo.Context) error {
		s.handlers.Add(1)
		defer s.handlers.Done()

		x := &exchange{Context: c, settings: s.settings.Load(), began: time.Now()}
		x.scope.Request = "req_" + rand.Text()
		x.summary.Route = c.Path()
		x.header().Set("X-Request-Id", x.scope.Request)

		if err := s.admit(x, h); err != nil {
			x.fail(err)
		}
		x.summary.Status = cmp.Or(x.summary.Status, c.Response().Status)
		x.summary.Duration = time.Since(x.began)
		_ = s.opts.Events.Emit(x.ctx(), x.scope, x.summary)
		return nil
	}
}

// keyed runs a handler for a caller who is allowed in.
func (s *Server) keyed(h handler) echo.HandlerFunc {
	return s.public(func(x *exchange) error {
		if cameFromSelf(x.Request().Header) {
			return errCircle
		}
		if err := s.authenticate(x); err != nil {
			return err
		}
		_ = s.opts.Events.Emit(x.ctx(), x.scope, event.RequestStart{
			Route:       x.summary.Route,
			Traceparent: x.Request().Header.Get("Traceparent"),
			Tracestate:  x.Request().Header.Get("Tracestate"),
		})
		return h(x)
	})
}

// pausable runs a handler that the kill switch refuses, or stops by its context.
func (s *Server) pausable(h func(context.Context, *exchange) error) handler {
	return func(x *exchange) error {
		ctx, live, err := s.opts.Control.Begin(x.ctx(), x.key.Name)
		if err != nil {
			return err
		}
		defer live.End()
		return h(ctx, x)
	}
}

// admit runs h if there is room for one more request.
func (s *Server) admit(x *exchange, h handler) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	if !s.load.enter(x) {
		return errTooManyRequests
	}
	defer s.load.leave(x)
	return h(x)
}

func (x *exchange) ctx() context.Context { return x.Request().Context() }

// header is that of the response.
func (x *exchange) header() http.Header { return x.Response().Header() }

// firstHeader returns the value of the first of names that the request has.
func (x *exchange) firstHeader(names []string) string {
	for _, name := range names {
		if value := x.Request().Header.Get(name); value != "" {
			return value
		}
	}
	return ""
}

// pathParam returns a part of the path, decoded. Echo leaves it escaped whenever it routed by the raw path.
func (x *exchange) pathParam(name string) string {
	value := x.Param(name)
	if decoded, err := url.PathUnescape(value); err == nil && x.Request().URL.RawPath != "" {
		return decoded
	}
	return value
}
