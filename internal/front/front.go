// Package front is what the client protocols share. Each package below it
// speaks one: it turns a request into a [run.Request], a run's events into its
// own wire format, and errors into its own envelope.
//
// A front's handler gets an [Exchange] that has been admitted and authenticated.
// It reads the body, calls [Exchange.NewRun], and hands an [Encoder] to
// [Exchange.Answer]. Package completions is the example to follow.
package front

import (
	"context"
	"net/http"

	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
	"toolgate/internal/run"
)

// A Front is one client protocol, as the listener needs to know it.
type Front struct {
	Name   string
	Routes []Route
	// Owns, if set, claims a request for this protocol on any route, for the form of its errors and of /v1/models.
	Owns func(*http.Request) bool
	// Model and ModelList, if set, give /v1/models another form than OpenAI's.
	Model     func(rawjson.Value) rawjson.Value
	ModelList func(*Exchange, []rawjson.Value) error
	// Envelope, if set, writes an error's body in place of OpenAI's form.
	Envelope func(*chat.Error) []byte
	// Revive, for a front with background runs, makes one's request and client
	// again from the data that it gave to Exchange.Start. It sets Chat and Voice.
	Revive func(ctx context.Context, req *run.Request, data []byte) (run.Client, error)
}

// A Route needs a key. Its path is in echo's notation.
type Route struct {
	Method, Path string
	Handle       Handler
}

// A Handler serves an exchange. Its error is rendered for it, in whatever way is still open.
type Handler func(*Exchange) error

// Pausable returns a handler that the kill switch refuses, or stops by the exchange's context.
func Pausable(h Handler) Handler {
	return func(x *Exchange) error {
		ctx, handle, err := x.Runner.Control.Begin(x.Ctx(), x.Key.Name)
		if err != nil {
			return err
		}
		defer handle.End()
		defer x.SetRequest(x.Request())
		x.SetRequest(x.Request().WithContext(ctx))
		return h(x)
	}
}

// An Encoder writes one run in a client's protocol, through Exchange.SendBody or
// Exchange.Events. Its methods are called one at a time.
type Encoder interface {
	run.Client
	// Heartbeat keeps a silent stream open, and begins one that has not begun.
	Heartbeat() error
	// Fail makes an error the last event of a stream that has begun.
	Fail(*chat.Error) error
}
