package run

import (
	"context"
	"errors"

	"toolgate/internal/history"
	"toolgate/internal/upstream"
	"toolgate/trim"
)

// Count returns the input tokens of a request's first round, untrimmed, with the
// proxy's tools and the hidden history. That is counted by count, and estimated
// where the upstream cannot. It costs one request of the caller's budgets.
func (r *Runner) Count(ctx context.Context, req *Request, count func(context.Context, upstream.Call) (int, error)) (int, error) {
	run := r.New(req, nil)
	defer run.meter.End()
	ctx, handle, err := r.Control.Begin(ctx, req.Key.Name)
	if err != nil {
		return 0, err
	}
	defer handle.End()

	l := &loop{Run: run, report: &Report{}}
	if err := l.begin(ctx); err != nil {
		return 0, err
	}
	if err := run.meter.admit(ctx); err != nil {
		return 0, err
	}
	route, _ := req.Router.Route(req.Chat.Model)
	call, err := l.prepare(ctx, history.View{Upstream: route, Model: req.Chat.Model})
	if err != nil {
		return 0, err
	}
	tokens, err := count(ctx, call)
	if errors.Is(err, upstream.ErrNoCount) {
		return trim.Estimate(call.Request.Weight()), nil
	}
	return tokens, err
}
