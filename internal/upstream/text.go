package upstream

import (
	"strings"

	"toolgate/internal/chat"
	"toolgate/internal/upstream/texttools"
)

// byText reports whether the model's tools go through its prompt.
func (s *series) byText() bool {
	return s.target.ToolCalls == "text" || s.toolless || s.dialect.has(textTools)
}

func (e *endpoint) findsOutAboutTools() bool { return e.ToolCalls == "" || e.ToolCalls == "auto" }

func mayGoByText(s *series, p *plan) bool {
	return s.target.findsOutAboutTools() && len(p.Tools) > 0 && p.N == 1 && !p.closing
}

// planTextTools leaves the plan the tools that are to be described. A JSON format
// would keep the model from writing a call, so it waits for a last one without them.
func (s *series) planTextTools(p *plan) {
	switch {
	case len(p.Tools) == 0 || p.ToolChoice.Mode == "none" || s.formatDue:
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
	pass  func(*chat.Delta) error // nil if the answer is not streamed
	shown strings.Builder
}

func (a *textAnswer) add(d *chat.Delta) error {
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
	return a.pass(&chat.Delta{Content: rest})
}
