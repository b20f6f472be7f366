package upstream

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"toolgate/internal/chat"
	"toolgate/internal/upstream/texttools"
)

// byText reports whether the model's tools go through its prompt.
func (x *exchange) byText() bool {
	return x.target.ToolCalls == "text" || x.toolless || x.dialect.has(textTools)
}

func (e *endpoint) findsOutAboutTools() bool { return e.ToolCalls == "" || e.ToolCalls == "auto" }

func mayGoByText(x *exchange, p *plan) bool {
	return x.target.findsOutAboutTools() && len(p.Tools) > 0 && p.N == 1 && !p.closing
}

// planTextTools leaves the plan the tools that are to be described. A JSON format
// would keep the model from writing a call, so it waits for a last one without them.
func (x *exchange) planTextTools(p *plan) {
	switch {
	case len(p.Tools) == 0 || p.ToolChoice.Mode == "none" || x.formatDue:
		p.dropTools(nil)
	case p.WantsJSON:
		p.formatHeld = true
		p.Delete("response_format")
	}
}

// describeTools moves the plan's tools into its messages.
func (p *plan) describeTools() error {
	if p.N > 1 {
		return chat.Invalid("n", "%s gets its tools by text, which gives one choice; leave out n.", p.Model)
	}
	tools := make([]chat.Tool, len(p.Tools))
	for i, tool := range p.Tools {
		tools[i] = simplifyTool(tool)
	}
	p.form, p.forced = texttools.New(p.Messages, tools), p.ToolChoice.Name != "" || p.ToolChoice.Mode == "required"
	p.Messages, p.Tools, p.OwnTools = p.form.Messages(p.ToolChoice), nil, 0
	p.Delete("tool_choice", "parallel_tool_calls")
	return nil
}

// A textAnswer takes the calls out of an answer's text.
type textAnswer struct {
	*texttools.Reader
	pass  func(chat.Delta) error // nil if the answer is not streamed
	shown strings.Builder
}

func (a *textAnswer) add(d chat.Delta) error {
	d.Content, d.Event, d.Shown = a.Add(d.Content), chat.Verbatim{}, false
	a.shown.WriteString(d.Content)
	if a.pass == nil || d.Empty() {
		return nil
	}
	return a.pass(d)
}

// end makes the reply what it would be with native calls. Its error is that of pass.
func (a *textAnswer) end(reply *chat.Reply) error {
	if a.pass == nil {
		a.shown.WriteString(a.Add(reply.Text))
	}
	rest, calls := a.End()
	reply.Replace(a.shown.String()+rest, calls)
	if a.pass == nil || rest == "" {
		return nil
	}
	return a.pass(chat.Delta{Content: rest})
}

// propsLife is short, since llama.cpp is often restarted with another model.
const propsLife = time.Minute

// ignoresTools reports whether the upstream is llama.cpp with a chat template that
// has no tools. It takes them without a word, and the model never sees them.
func (x *exchange) ignoresTools(ctx context.Context) bool {
	if !x.target.llama.Load() || !x.target.findsOutAboutTools() || len(x.Request.Tools) == 0 || x.Request.N > 1 {
		return false
	}
	k := x.router.memory.recall(x.topic.general())
	if time.Since(k.propsAsked) > propsLife {
		var told bool
		if k.toolless, told = x.target.askProps(ctx, x.Request.Model); !told && ctx.Err() != nil {
			return false
		}
		x.router.memory.update(x.topic.general(), func(known *knowledge) { known.toolless, known.propsAsked = k.toolless, time.Now() })
	}
	return k.toolless
}

// askProps asks llama.cpp whether a model's chat template lacks tools.
func (e *endpoint) askProps(ctx context.Context, model string) (toolless, told bool) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	props, err := e.fetch(ctx, outgoing{method: http.MethodGet, target: e.root() + "/props?model=" + url.QueryEscape(model)})
	return string(props.Get("chat_template_caps", "supports_tools")) == "false", err == nil
}

// wentUnseen reports whether a reply without calls came from a model that never saw the tools that were sent.
func (x *exchange) wentUnseen(ctx context.Context, p *plan, reply *chat.Reply) bool {
	if len(p.Tools) == 0 || len(reply.Calls) > 0 {
		return false
	}
	if reply.Field("timings") != nil && x.Pin == "" || texttools.InventsResult(p.Messages, reply.Text) {
		x.target.llama.Store(true)
	}
	return x.ignoresTools(ctx)
}
