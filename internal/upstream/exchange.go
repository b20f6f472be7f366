package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"toolgate/internal/chat"
	"toolgate/internal/upstream/texttools"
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
	router      *Router
	target      *target
	own         *target // the model's own upstream
	topic       topic
	windowTopic topic // wider: few options change a window
	result      *Result

	dialect   dialect
	lessons   []*lesson // being tried; remembered only if they lead to a reply
	doubtful  bool      // a lesson may hold for this request only, so none is remembered
	outputCap int       // lowered to fit the window; 0 if not
	toolless  bool      // the upstream would take tools, and ignore them
	formatDue bool      // the tool loop is over, and the call with the JSON format is left

	retries          *retries
	slips, lowerings int
	sent, sentText   bool // to the client
}

func (r *Router) newExchange(call Call, primary *endpoint, t *target, result *Result) *exchange {
	x := &exchange{Call: call, router: r, target: t, own: primary.chain[0], result: result, retries: newRetries()}
	if t.endpoint != primary {
		x.CallerToken = ""
	}
	if len(primary.chain) > 1 {
		x.Request = call.Request.Clone()
		x.Request.Model = cmp.Or(t.model, x.Request.Model)
		if t != cmp.Or(primary.pinned(call), x.own) && call.Rewrite != nil {
			x.Request.Messages = call.Rewrite(t.Name)
		}
	}
	options := optionsOf(x.Request)
	x.topic = topic{t.Name, x.Request.Model, t.kindOf(x.Call, options)}
	x.windowTopic = x.topic.general()
	if choosesServer(x.Request) {
		x.windowTopic.kind = options
	}
	x.dialect = r.memory.recall(x.topic).dialect
	return x
}

func (x *exchange) run(ctx context.Context) error {
	for {
		x.toolless = x.ignoresTools(ctx)
		p, err := x.plan()
		if err != nil && x.target != x.own && !x.sent {
			x.router.log.WarnContext(ctx, "a fallback cannot take the request", "upstream", x.target.Name, "error", err)
			return errUnfit
		}
		if err != nil {
			return err
		}
		reply, err := x.attempt(ctx, p)
		if f, failed := errors.AsType[*failure](err); failed {
			err = x.mend(ctx, p, f)
		} else if err == nil && x.satisfies(ctx, p, reply) {
			return x.accept(ctx, p, reply)
		}
		if err == nil && x.sentText { // the next attempt's text follows what the last one said
			x.sentText, err = false, x.OnDelta(chat.Delta{Content: "\n\n"})
		}
		if err != nil {
			return err
		}
	}
}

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
func (x *exchange) satisfies(ctx context.Context, p *plan, reply *chat.Reply) bool {
	switch called := len(reply.Calls) > 0; {
	case x.wentUnseen(ctx, p, reply):
		return false
	case called && p.closing && p.OwnTools > 0:
		x.adopt(&flatClosing, p, &failure{})
		return false
	case !called && p.forced && !x.sent && x.slip(1):
		return false
	case !called && p.formatHeld:
		x.formatDue = true
		return false
	case malformedCall(reply), p.OwnTools > 0 && callInReasoning(reply):
		return !x.slip(1)
	}
	return true
}

func blank(reply *chat.Reply) bool {
	return len(reply.Calls) == 0 && strings.TrimSpace(reply.Text) == ""
}

// malformedCall reports whether all that came is Gemini's word that it could not make a call of what the model wrote.
func malformedCall(reply *chat.Reply) bool {
	finish := strings.ToLower(reply.Finish)
	return blank(reply) && (strings.Contains(finish, "malformed_function_call") || strings.Contains(finish, "unexpected_tool_call"))
}

// callInReasoning reports whether all that came is a call's markup in the reasoning. That is never run.
func callInReasoning(reply *chat.Reply) bool {
	return blank(reply) && strings.Contains(reply.Message.Reasoning(), "<tool_call>")
}

func (x *exchange) accept(ctx context.Context, p *plan, reply *chat.Reply) error {
	if malformedCall(reply) {
		return &chat.Error{Status: http.StatusBadGateway, Code: "upstream_error", Message: fmt.Sprintf(
			"%s twice wrote a tool call that the upstream %q could not read (%s), and gave no answer; try again, or put the task in other words.",
			p.Model, x.target.Name, clip(reply.Finish, 64))}
	}
	if p.closing || x.formatDue {
		reply.DropCalls()
	}
	reply.Rename(p.realName)
	if x.target != x.own || len(x.router.endpoints) > 1 {
		x.router.signers.note(reply.Message, x.target, x.own)
	}
	x.remember(ctx)
	x.outgrowWindow(reply.Usage)
	x.explain(ctx, p, reply)
	x.result.Reply, x.result.Notices, x.result.ToolsWithdrawn = reply, p.notices, p.withdrawn
	return nil
}

// remember keeps the lessons that led to a reply.
func (x *exchange) remember(ctx context.Context) {
	if len(x.lessons) > 0 && !x.doubtful {
		x.router.memory.update(x.topic, func(k *knowledge) { k.dialect = x.dialect })
	}
	for _, l := range x.lessons {
		x.router.log.InfoContext(ctx, "learned from an upstream", "upstream", x.target.Name, "model", x.Request.Model, "lesson", l.name)
	}
}

// explain gives a notice of each way in which the reply is not what the client could expect.
func (x *exchange) explain(ctx context.Context, p *plan, reply *chat.Reply) {
	if x.target.model != "" {
		p.notice("This answer is from %s at the upstream %q, which stood in for the model that was asked for.", p.Model, x.target.Name)
	}
	if p.withdrawn {
		x.router.log.WarnContext(ctx, "answered without the proxy's tools", "upstream", x.target.Name, "model", p.Model)
		p.notice("The upstream %q refused tools with %s, so this answer was made without the proxy's tools.", x.target.Name, p.Model)
	}
	if p.OwnTools > 0 && callInReasoning(reply) {
		p.notice("%s wrote a tool call inside its reasoning, where it cannot run, and gave no answer; check the upstream's tool parser.", p.Model)
	}
	if p.form != nil && x.target.findsOutAboutTools() {
		p.notice("%s has no tool calling at the upstream %q, so its tools were described in the prompt.", p.Model, x.target.Name)
	}
	if p.forced && len(reply.Calls) == 0 {
		p.notice("%s was told to call a tool, and did not.", p.Model)
	}
	if len(x.Request.Tools) > 0 && len(reply.Calls) == 0 && texttools.InventsResult(x.Request.Messages, reply.Text) {
		p.notice("%s wrote a tool result of its own; no tool ran.", p.Model)
	}
	p.noticeCut(reply)
	x.watchForSilentCuts(p, reply)
}

func (p *plan) notice(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(p.notices, text) {
		p.notices = append(p.notices, text)
	}
}
