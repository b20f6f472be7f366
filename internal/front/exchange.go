package front

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"
	"net/url"
	"time"

	"github.com/labstack/echo/v4"

	"toolgate/internal/config"
	"toolgate/internal/event"
	"toolgate/internal/openwebui"
	"toolgate/internal/run"
	"toolgate/internal/upstream"
)

// Settings are what a reload replaces. A request keeps those that it began with.
type Settings struct {
	*config.Config
	Router *upstream.Router

	apps openwebui.Client
}

// An Exchange is one HTTP request and its response.
type Exchange struct {
	echo.Context
	Settings *Settings
	Runner   *run.Runner
	Front    *Front // whose protocol the client speaks; never nil

	Key         *config.Key // nil on public routes
	CallerToken string      // goes upstream; set only in open mode
	Open        bool        // the proxy has no keys
	VendorFiles bool        // /v1/files reaches the upstream for this caller, so the ids of files there are theirs to use

	Scope   event.Scope
	Summary event.RequestEnd

	response *echo.Response
	began    time.Time
	share    *share // of what is in flight
	body     []byte
	run      *run.Run
	relay    *relay
	written  time.Duration // its age when the latest write began
	renewAt  time.Duration // and when the deadline for writing is to be set again
}

// plain stands for no front in particular, and so for OpenAI's forms.
var plain Front

// NewExchange begins one. The caller must End it.
func NewExchange(c echo.Context, settings *Settings, runner *run.Runner) *Exchange {
	x := &Exchange{Context: c, Settings: settings, Runner: runner, Front: &plain, response: c.Response(), began: time.Now()}
	x.Scope.Request = "req_" + rand.Text()
	x.Summary.Route = c.Path()
	x.Header().Set("X-Request-Id", x.Scope.Request)
	return x
}

// End renders the handler's error, if any, and reports the request. Only then
// does the last of the response leave, so whoever has it can also see its effects.
func (x *Exchange) End(err error) {
	if x.relay != nil {
		x.relay.stop()
	}
	if err != nil {
		x.fail(err)
	}
	x.share.leave()
	x.Summary.Status = cmp.Or(x.Summary.Status, x.Response().Status)
	x.Summary.Duration = x.age()
	_ = x.Runner.Events.Emit(x.Ctx(), x.Scope, x.Summary)
	if x.run != nil {
		delivered := err == nil && x.Ctx().Err() == nil
		if delivered && x.run.Recorded() { // the record may go only once the answer has
			delivered = x.flush() == nil
		}
		x.run.Close(delivered)
	}
}

func (x *Exchange) age() time.Duration { return time.Since(x.began) }

// Ctx ends when the client leaves.
func (x *Exchange) Ctx() context.Context { return x.Request().Context() }

// Response is echo's, which each event of a stream needs several times.
func (x *Exchange) Response() *echo.Response { return x.response }

// Header is that of the response.
func (x *Exchange) Header() http.Header { return x.Response().Header() }

// firstHeader returns the value of the first of names that the request has.
func (x *Exchange) firstHeader(names []string) string {
	for _, name := range names {
		if value := x.Request().Header.Get(name); value != "" {
			return value
		}
	}
	return ""
}

// PathParam returns a part of the path, decoded. Echo leaves it escaped whenever it routed by the raw path.
func (x *Exchange) PathParam(name string) string {
	value := x.Param(name)
	if decoded, err := url.PathUnescape(value); err == nil && x.Request().URL.RawPath != "" {
		return decoded
	}
	return value
}

// BaseURL is the proxy's address as the client knows it.
func (x *Exchange) BaseURL() string {
	switch req := x.Request(); {
	case x.Settings.PublicURL != "":
		return x.Settings.PublicURL
	case req.Header.Get("X-Forwarded-Proto") == "https":
		return "https://" + req.Host
	default:
		return "http://" + req.Host
	}
}
