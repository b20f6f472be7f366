package upstream

import (
	"context"
	"errors"
	"time"
)

// ErrNoCount says that an upstream's protocol has no route that counts tokens.
var ErrNoCount = errors.New("the upstream cannot count tokens")

// Count asks the pinned upstream, or else the model's own, for the input tokens of
// a call. That is free, so it is not metered. It makes one attempt, and its
// error is ErrNoCount or a *chat.Error.
func (r *Router) Count(ctx context.Context, call Call) (int, error) {
	primary := r.route(call.Request.Model)
	if primary == nil {
		return 0, unknownModel(call.Request.Model)
	}
	e := primary
	if call.Pin != "" {
		e = primary.candidates(call.Pin, time.Now())[0]
	}
	x := r.newExchange(call, primary, e, &Result{})
	x.counting = true
	p, err := x.plan()
	if err != nil {
		return 0, err
	}
	route := p.codec.Protocol().CountRoute
	if route == "" {
		return 0, ErrNoCount
	}
	answer, err := e.fetch(ctx, x.outgoing(p, route))
	if tokens := answer.Get("input_tokens").Int(); tokens > 0 || err != nil {
		return tokens, err
	}
	return 0, ErrNoCount
}
