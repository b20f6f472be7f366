package proxy

import (
	"cmp"
	"context"
	"errors"

	"toolgate/internal/chat"
	"toolgate/internal/event"
	"toolgate/internal/upstream"
)

// maxOverflows is how often a round is trimmed further after the upstream has refused its length.
const maxOverflows = 2

// askModel gets the model's next reply.
func (t *turn) askModel(ctx context.Context) (*chat.Reply, error) {
	route, _ := t.router.Route(t.request.Model)
	target := cmp.Or(t.upstream, route)
	t.window.size(t.profile.Limits.ContextTokens, cmp.Or(t.router.Window(ctx, target, t.request.Model), t.meter.model.ContextTokens))
	t.meter.round, t.meter.toolsHash = t.report.Iterations+1, t.tools.Hash()

	for overflows := 0; ; overflows++ {
		call, err := t.prepare(ctx, target)
		if err != nil {
			return nil, err
		}
		spent := t.meter.cost
		result, err := t.router.Complete(ctx, call)
		t.conv.AddCost((t.meter.cost - spent).Dollars())
		t.report.notice(result.Notices...)

		if full, ok := errors.AsType[*upstream.ContextError](err); ok && overflows < maxOverflows {
			t.window.refused(full.Limit, full.Prompt)
			continue
		}
		if err != nil {
			return nil, err
		}
		return result.Reply, t.learn(ctx, result)
	}
}

// prepare makes the round's call: the client's request with the proxy's part added.
func (t *turn) prepare(ctx context.Context, target string) (call upstream.Call, err error) {
	request, tools := t.request.Clone(), t.tools.Definitions()
	request.Tools = append(request.Tools, tools...)
	switch {
	case t.closing != nil:
		request.Set("tool_choice", []byte(`"none"`))
	case t.exec != nil:
		request.Delete("tool_choice") // a forced call binds the first round only
	}
	t.window.reserved = sizeBesideMessages(request)
	if request.Messages, err = t.messages(ctx, target, t.tools); err != nil {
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
		Pin:      t.upstream,
		Rewrite:  func(other string) []chat.Message { return fallback(t.messages(ctx, other, t.tools)) },
		WithoutTools: func() []chat.Message {
			none, err := t.parts.Tools.Select(t.profile, noTools, nil)
			if err != nil {
				return request.Messages
			}
			return fallback(t.messages(ctx, target, none))
		},
		Caller:  t.caller,
		OnDelta: t.relay(),
		Meter:   t.meter,
	}, nil
}

// learn takes from a round's result what later rounds need.
func (t *turn) learn(ctx context.Context, result upstream.Result) (err error) {
	t.upstream = result.Upstream
	t.report.ContextTokens = result.Reply.Usage.Input
	if !result.Reply.Usage.Estimated {
		t.window.counted(int(result.Reply.Usage.Input))
	}
	if result.ToolsWithdrawn {
		t.emit(ctx, event.ToolsWithdrawn{Upstream: result.Upstream, Model: t.request.Model})
		t.tools, err = t.parts.Tools.Select(t.profile, noTools, nil)
	}
	return err
}

// sizeBesideMessages is the length of all else in a request that a model may read.
func sizeBesideMessages(request *chat.Request) (size int) {
	for _, tool := range request.Tools {
		size += len(tool.Raw)
	}
	for _, field := range request.Fields() {
		size += len(field.Value)
	}
	return size
}
