package run

import (
	"cmp"
	"context"
	"errors"

	"toolgate/internal/chat"
	"toolgate/internal/event"
	"toolgate/internal/history"
	"toolgate/internal/upstream"
)

// maxOverflows is how often a round is trimmed further after the upstream has refused its length.
const maxOverflows = 2

// askModel gets the model's next reply.
func (l *loop) askModel(ctx context.Context) (*chat.Reply, error) {
	router, model := l.req.Router, l.req.Chat.Model
	route, _ := router.Route(model)
	target := history.View{Upstream: cmp.Or(l.served.Upstream, route), Model: cmp.Or(l.served.Model, model)}
	listed := l.meter.priceOn(target.Upstream, target.Model).ContextTokens
	l.window.limitTo(l.req.Key.Profile.Limits.ContextTokens, cmp.Or(router.Window(ctx, target.Upstream, target.Model), listed))
	l.meter.round, l.meter.toolsHash = l.report.Iterations+1, l.tools.Hash()

	for overflows := 0; ; overflows++ {
		call, err := l.prepare(ctx, target)
		if err != nil {
			return nil, err
		}
		before := l.meter.Spent.Cost
		result, err := router.Complete(ctx, call)
		l.turn.AddCost((l.meter.Spent.Cost - before).Dollars())
		again := err == nil && l.meter.affordsMore(result.Reply)
		if again {
			result.Notices = []string{"The model said nothing within the output cap that the budget had held for it, so it was asked again with a higher one."}
		}
		l.report.notice(result.Notices...)
		l.noteProgress()
		if again {
			continue
		}

		if full, ok := errors.AsType[*upstream.ContextError](err); ok && overflows < maxOverflows {
			l.window.refused(full.Limit, full.Prompt)
			continue
		}
		if err != nil {
			return nil, err
		}
		return result.Reply, l.learn(ctx, result)
	}
}

// prepare makes the round's call: the client's request with the proxy's part added.
func (l *loop) prepare(ctx context.Context, target history.View) (call upstream.Call, err error) {
	request, tools := l.req.Chat.Clone(), l.tools.Definitions()
	request.Tools = append(request.Tools, tools...)
	switch {
	case l.closing != nil:
		request.Set("tool_choice", []byte(`"none"`))
	case len(l.rounds) > 0:
		request.Delete("tool_choice") // a forced call binds the first round only
	}
	l.window.reserved = request.Overhead()
	if request.Messages, err = l.messages(ctx, target, l.tools); err != nil {
		return call, err
	}

	// What fitted above also fits in another form, or else the upstream will say so.
	fallback := func(messages []chat.Message, err error) []chat.Message {
		if err != nil {
			return request.Messages
		}
		return messages
	}
	return upstream.Call{
		Request:  request,
		OwnTools: len(tools),
		Pin:      l.served.Upstream,
		PinModel: l.served.Model,
		Rewrite: func(other string) []chat.Message {
			return fallback(l.messages(ctx, history.View{Upstream: other, Model: request.Model}, l.tools))
		},
		WithoutTools: func() []chat.Message {
			none, err := l.noTools()
			if err != nil {
				return request.Messages
			}
			return fallback(l.messages(ctx, target, none))
		},
		Caller:  l.req.Upstream,
		OnDelta: l.relay(),
		Meter:   l.meter,
	}, nil
}

// learn takes from a round's result what later rounds need.
func (l *loop) learn(ctx context.Context, result upstream.Result) (err error) {
	l.served = history.View{Upstream: result.Upstream, Model: result.Model}
	l.report.ContextTokens = result.Reply.Usage.Input
	if !result.Reply.Usage.Estimated {
		l.window.counted(int(result.Reply.Usage.Input))
	}
	if result.ToolsWithdrawn {
		l.emit(ctx, event.ToolsWithdrawn{Upstream: result.Upstream, Model: l.req.Chat.Model})
		l.tools, err = l.noTools()
	}
	return err
}
