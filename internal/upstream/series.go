package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"toolgate/internal/chat"
	"toolgate/internal/upstream/texttools"
)

// Bounds on the attempts of one series, besides maxRetries.
const (
	maxLessons   = 8
	maxSlips     = 2 // calls that the model has garbled or left out
	maxLowerings = 3
)

// A series is all the attempts that one Call takes at one upstream.
type series struct {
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

func (r *Router) newSeries(call Call, primary *endpoint, t *target, result *Result) *series {
	s := &series{Call: call, router: r, target: t, own: primary.chain[0], result: result, retries: newRetries()}
	if t.endpoint != primary {
		s.CallerToken = ""
	}
	if len(primary.chain) > 1 {
		s.Request = call.Request.Clone()
		s.Request.Model = cmp.Or(t.model, s.Request.Model)
		if t != cmp.Or(primary.pinned(call), s.own) && call.Rewrite != nil {
			s.Request.Messages = call.Rewrite(t.Name)
		}
	}
	options := optionsOf(s.Request)
	s.topic = topic{t.Name, s.Request.Model, t.kindOf(s.Call, options)}
	s.windowTopic = s.topic.general()
	if choosesServer(s.Request) {
		s.windowTopic.kind = options
	}
	s.dialect = r.memory.recall(s.topic).dialect
	return s
}

func (s *series) run(ctx context.Context) error {
	for {
		s.toolless = s.ignoresTools(ctx)
		p, err := s.plan()
		if err != nil && s.target != s.own && !s.sent {
			s.router.log.WarnContext(ctx, "a fallback cannot take the request", "upstream", s.target.Name, "error", err)
			return errUnfit
		}
		if err != nil {
			return err
		}
		reply, err := s.attempt(ctx, p)
		if f, failed := errors.AsType[*failure](err); failed {
			err = s.mend(ctx, p, f)
		} else if err == nil && !s.askAgain(ctx, p, reply) {
			return s.accept(ctx, p, reply)
		}
		if err == nil && s.sentText { // the next attempt's text follows what the last one said
			s.sentText, err = false, s.OnDelta(&chat.Delta{Content: "\n\n"})
		}
		if err != nil {
			return err
		}
	}
}

// mend returns nil when another attempt is worth making.
func (s *series) mend(ctx context.Context, p *plan, f *failure) error {
	f.final = s.sent
	switch full := readOverflow(f); {
	case s.sentText:
		return f
	case full != nil:
		return s.mendOverflow(p, f, full)
	case f.says("tool_use_failed") && !p.closing:
		s.slips++
		if s.slips > maxSlips {
			return f
		}
		return nil
	case s.learn(p, f):
		return nil
	}
	return s.retries.wait(ctx, f)
}

// askAgain reports whether a reply will not do. Then it has changed the next plan, or counted a second chance for the model.
func (s *series) askAgain(ctx context.Context, p *plan, reply *chat.Reply) bool {
	called := len(reply.Calls) > 0
	if !called && len(p.Tools) > 0 {
		s.watchForLlama(p, reply)
		if s.ignoresTools(ctx) {
			return true
		}
	}
	disobeyed := !called && p.forced && !s.sent
	garbled := malformedCall(reply) || p.OwnTools > 0 && callInReasoning(reply)
	switch {
	case called && p.closing && p.OwnTools > 0:
		s.adopt(&flatClosing, p, &failure{})
	case disobeyed && s.slips == 0:
		s.slips++
	case !called && p.formatHeld:
		s.formatDue = true
	case garbled && s.slips == 0:
		s.slips++
	default:
		return false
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

func (s *series) accept(ctx context.Context, p *plan, reply *chat.Reply) error {
	if malformedCall(reply) {
		return &chat.Error{Status: http.StatusBadGateway, Code: "upstream_error", Message: fmt.Sprintf(
			"%s twice wrote a tool call that the upstream %q could not read (%s), and gave no answer; try again, or put the task in other words.",
			p.Model, s.target.Name, clip(reply.Finish, 64))}
	}
	if p.closing || s.formatDue {
		reply.DropCalls()
	}
	reply.Rename(p.realName)
	if s.target != s.own || len(s.router.endpoints) > 1 {
		s.router.signers.note(reply.Message, s.target, s.own)
	}
	s.remember(ctx)
	s.outgrowWindow(reply.Usage)
	s.explain(ctx, p, reply)
	s.result.Reply, s.result.Notices, s.result.ToolsWithdrawn = reply, p.notices, p.withdrawn
	return nil
}

// remember keeps the lessons that led to a reply.
func (s *series) remember(ctx context.Context) {
	if len(s.lessons) > 0 && !s.doubtful {
		s.router.memory.update(s.topic, func(k *knowledge) { k.dialect = s.dialect })
	}
	for _, l := range s.lessons {
		s.router.log.InfoContext(ctx, "learned from an upstream", "upstream", s.target.Name, "model", s.Request.Model, "lesson", l.name)
	}
}

// explain gives a notice of each way in which the reply is not what the client could expect.
func (s *series) explain(ctx context.Context, p *plan, reply *chat.Reply) {
	if s.target.model != "" {
		p.notice("This answer is from %s at the upstream %q, which stood in for the model that was asked for.", p.Model, s.target.Name)
	}
	if p.withdrawn {
		s.router.log.WarnContext(ctx, "answered without the proxy's tools", "upstream", s.target.Name, "model", p.Model)
		p.notice("The upstream %q refused tools with %s, so this answer was made without the proxy's tools.", s.target.Name, p.Model)
	}
	if p.OwnTools > 0 && callInReasoning(reply) {
		p.notice("%s wrote a tool call inside its reasoning, where it cannot run, and gave no answer; check the upstream's tool parser.", p.Model)
	}
	if p.form != nil && s.target.findsOutAboutTools() {
		p.notice("%s has no tool calling at the upstream %q, so its tools were described in the prompt.", p.Model, s.target.Name)
	}
	if p.forced && len(reply.Calls) == 0 {
		p.notice("%s was told to call a tool, and did not.", p.Model)
	}
	if len(s.Request.Tools) > 0 && len(reply.Calls) == 0 && texttools.InventsResult(s.Request.Messages, reply.Text) {
		p.notice("%s wrote a tool result of its own; no tool ran.", p.Model)
	}
	p.noticeCut(reply)
	s.watchForSilentCuts(p, reply)
}
