package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"toolgate/internal/chat"
)

// Bounds on the attempts of one exchange, besides maxRetries.
const (
	maxLessons   = 8
	maxSlips     = 2
	maxLowerings = 3
)

// An exchange is one Call at one upstream, with all the attempts that it takes.
type exchange struct {
	Call
	router   *Router
	endpoint *endpoint
	result   *Result
	counting bool // the call is only to be counted

	dialect   dialect
	lessons   []*lesson // being tried; remembered only if they lead to a reply
	doubtful  bool      // a lesson may hold for this request only, so none is remembered
	outputCap int       // lowered to fit the window; 0 if not
	formatDue bool      // the tool loop is over, and the call with the JSON format is left

	retries          retries
	slips, lowerings int
	sent, sentText   bool // to the client
}

func (r *Router) newExchange(call Call, primary, e *endpoint, result *Result) *exchange {
	x := &exchange{Call: call, router: r, endpoint: e, result: result}
	if e != primary {
		x.CallerToken = ""
	}
	if e.Name != cmp.Or(call.Pin, primary.Name) && call.Rewrite != nil {
		x.Request = call.Request.Clone()
		x.Request.Messages = call.Rewrite(e.Name)
	}
	x.dialect = r.memory.recall(x.topic()).dialect
	return x
}

func (x *exchange) run(ctx context.Context) error {
	for {
		p, err := x.plan()
		if err != nil {
			return err
		}
		reply, err := x.attempt(ctx, p)
		if f, failed := errors.AsType[*failure](err); failed {
			err = x.mend(ctx, p, f)
		} else if err == nil && x.satisfies(p, reply) {
			x.accept(ctx, p, reply)
			return nil
		}
		if err == nil && x.sentText { // the next attempt's text follows what the last one said
			x.sentText, err = false, x.OnDelta(chat.Delta{Content: "\n\n"})
		}
		if err != nil {
			return err
		}
	}
}

func (x *exchange) topic() topic { return topic{x.endpoint.Name, x.Request.Model} }

// mend returns nil when another attempt is worth making.
func (x *exchange) mend(ctx context.Context, p *plan, f *failure) error {
	f.final = x.sent
	switch full := readOverflow(f); {
	case x.sentText:
		return f
	case full != nil:
		return x.mendOverflow(p, f, full)
	case f.says("tool_use_failed") && !p.closing:
		if x.slip(maxSlips) {
			return nil
		}
		return f
	case x.learn(p, f):
		return nil
	}
	return x.retries.wait(ctx, f)
}

func (x *exchange) slip(limit int) bool {
	x.slips++
	return x.slips <= limit
}

// satisfies reports whether a reply will do. If not, the next plan differs or the model gets another chance.
func (x *exchange) satisfies(p *plan, reply *chat.Reply) bool {
	switch called := len(reply.Calls) > 0; {
	case called && p.closing && p.OwnTools > 0:
		x.adopt(&flatClosing, p, &failure{})
		return false
	case !called && p.formatHeld:
		x.formatDue = true
		return false
	case !called && p.OwnTools > 0 && strings.TrimSpace(reply.Text) == "" && botchedCall(reply):
		return !x.slip(1)
	}
	return true
}

// botchedCall reports whether the model meant to call a tool, but the server
// could not make a call of it. Markup that is found in text is never run.
func botchedCall(reply *chat.Reply) bool {
	reasoning := reply.Message.Field("reasoning_content").Or(reply.Message.Field("reasoning")).Text()
	return strings.Contains(reasoning, "<tool_call>") || strings.Contains(strings.ToLower(reply.Finish), "malformed_function_call")
}

func (x *exchange) accept(ctx context.Context, p *plan, reply *chat.Reply) {
	if p.closing || x.formatDue {
		reply.DropCalls()
	}
	if len(p.realNames) > 0 {
		reply.Rename(p.realName)
	}
	if len(x.lessons) > 0 && !x.doubtful {
		x.router.memory.update(x.topic(), func(k *knowledge) { k.dialect = x.dialect })
	}
	for _, l := range x.lessons {
		x.router.log.InfoContext(ctx, "learned from an upstream", "upstream", x.endpoint.Name, "model", x.Request.Model, "lesson", l.name)
	}
	if p.withdrawn {
		x.router.log.WarnContext(ctx, "answered without the proxy's tools", "upstream", x.endpoint.Name, "model", x.Request.Model)
		p.notice("The upstream %q refused tools with %s, so this answer was made without the proxy's tools.", x.endpoint.Name, x.Request.Model)
	}
	x.outgrowWindow(reply.Usage)
	x.watchForSilentCuts(p, reply)
	x.result.Reply, x.result.Notices, x.result.ToolsWithdrawn = reply, p.notices, p.withdrawn
}

func (p *plan) notice(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(p.notices, text) {
		p.notices = append(p.notices, text)
	}
}
