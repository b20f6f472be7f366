package upstream

import (
	"context"
	"time"

	"toolgate/internal/chat"
)

// A Call is one round of a conversation. Its Request is never changed.
type Call struct {
	Request  *chat.Request
	OwnTools int    // the last so many of Request.Tools are the proxy's
	Pin      string // the upstream that answered earlier rounds
	PinModel string // and the Result.Model of its answer

	// Rewrite, if set, gives the messages for an upstream other than the one that
	// Request was made for, which is Pin or else the model's route.
	Rewrite func(upstream string) []chat.Message
	// WithoutTools, if set, gives the messages for a model that takes no tools:
	// without the proxy's text about them.
	WithoutTools func() []chat.Message

	Caller
	OnDelta func(*chat.Delta) error // for streams; may change the delta, and its error ends Complete unchanged
	Meter   Meter                   // may be nil
}

// Caller is who asks, and what may go upstream of its own HTTP request.
type Caller struct {
	// KeyName is never sent. It keeps what one key's messages teach from all others.
	KeyName string
	// CallerToken is set in open mode only. It goes to the model's own upstream,
	// if that has no credential, and never to a fallback.
	CallerToken string
	// Header is the client's. Only a few harmless fields of it are sent on.
	Header map[string][]string
}

// A Result is a round's outcome. After an error, all but Reply is still set.
type Result struct {
	Reply          *chat.Reply // its Usage is that of the one attempt that gave it
	Usage          chat.Usage  // of all attempts
	Upstream       string
	Model          string   // the request's, unless a fallback changed it
	Notices        []string // what was changed or given up, for people
	ToolsWithdrawn bool     // the model takes no tools, and answered without the proxy's
}

// A Meter is told of every HTTP attempt: retries, lessons and fallbacks too.
// Attempts follow one another, and each Hold that succeeds gets one Settle.
type Meter interface {
	// Hold returns the most output tokens that the attempt may ask for, or 0 for
	// no limit. An error ends Complete unchanged.
	Hold(ctx context.Context, attempt Attempt) (maxOutput int, err error)
	// Settle's context is never cancelled.
	Settle(ctx context.Context, outcome Outcome)
}

// An Attempt is a request that is about to be sent.
type Attempt struct {
	Upstream string
	Model    string        // the one that the call really goes to
	Request  *chat.Request // as it will be sent, but for the output cap; not to be changed or kept

	// Count asks the upstream for the request's input tokens, where it has a route for that.
	Count func(context.Context) (tokens int64, ok bool)
}

// An Outcome is how an attempt ended.
type Outcome struct {
	Upstream  string
	Model     string
	RequestID string     // the upstream's own, if it gave one
	Usage     chat.Usage // estimated where the upstream reported none; zero if Refused
	Refused   bool       // the upstream never took the call, so it costs nothing
	Finish    string
	Duration  time.Duration
	Err       error // nil, a *chat.Error (upstream_timeout for a timeout), OnDelta's error, or the context's cause
}

// A ContextError says that the messages do not fit the model's window.
type ContextError struct {
	Limit   int         // the window in tokens; 0 if the upstream did not say
	Prompt  int         // what the upstream counted; 0 if it did not say
	Refusal *chat.Error // for the client, if trimming does not help
}

func (e *ContextError) Error() string { return e.Refusal.Error() }
func (e *ContextError) Unwrap() error { return e.Refusal }

// Complete gets one reply. Its error is a *ContextError, a *chat.Error, the
// Meter's or OnDelta's own, or the cause of the context's end.
//
// With tool_choice "none" and OwnTools set, the reply has no calls, whatever the model does.
func (r *Router) Complete(ctx context.Context, call Call) (Result, error) {
	primary := r.route(call.Request.Model)
	if primary == nil {
		return Result{}, chat.NoSuchModel(call.Request.Model)
	}
	var result Result
	err := r.failOver(ctx, primary.candidates(primary.pinned(call), time.Now()), func(t *target) error {
		s := r.newSeries(call, primary, t, &result)
		result.Upstream, result.Model = t.Name, s.Request.Model
		return s.run(ctx)
	})
	return result, err
}
