package upstream

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"toolgate/internal/chat"
	"toolgate/internal/upstream/codec"
)

const countTimeout = 20 * time.Second

// ErrNoCount says that an upstream has no route that counts tokens.
var ErrNoCount = errors.New("the upstream cannot count tokens")

// Count asks the pinned upstream, or else the model's own, for the input tokens of
// a call. That is free, so it is not metered. It makes one attempt, and its
// error is ErrNoCount or a *chat.Error.
func (r *Router) Count(ctx context.Context, call Call) (int, error) {
	primary := r.route(call.Request.Model)
	if primary == nil {
		return 0, chat.NoSuchModel(call.Request.Model)
	}
	s := r.newSeries(call, primary, cmp.Or(primary.pinned(call), primary.chain[0]), &Result{})
	p, err := s.plan()
	if err != nil {
		return 0, err
	}
	return s.count(ctx, *p)
}

func (s *series) count(ctx context.Context, p plan) (int, error) {
	e := s.target.endpoint
	p.Count, p.codec = true, e.counter(p.codec)
	if p.codec == nil || time.Now().UnixNano() < e.noCountUntil.Load() {
		return 0, ErrNoCount
	}
	if err := p.encode(); err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, countTimeout, errTimeout)
	defer cancel()
	answer, err := e.fetch(ctx, s.outgoing(&p, p.codec.Protocol().CountRoute))
	if refusal, ok := errors.AsType[*chat.Error](err); ok && (refusal.Status == http.StatusNotFound || refusal.Status == http.StatusMethodNotAllowed) {
		if !mentionsModel().MatchString(refusal.Message) { // else only the model is unknown
			e.noCountUntil.Store(time.Now().Add(lessonLife).UnixNano())
		}
		return 0, ErrNoCount
	}
	if tokens := answer.Get("input_tokens").Int(); tokens > 0 || err != nil {
		return tokens, err
	}
	return 0, ErrNoCount
}

var mentionsModel = pattern(`(?i)model|file|\bid\b`)

// counter returns a codec with a count route: the call's own, or another that the server is known to speak.
func (e *endpoint) counter(own codec.Codec) codec.Codec {
	if own.Protocol().CountRoute != "" {
		return own
	}
	for _, c := range codecs {
		if p := c.Protocol(); p.CountRoute != "" && p.Auto != nil && p.Auto(e.server, p.API) {
			return c
		}
	}
	return nil
}
