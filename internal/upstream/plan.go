package upstream

import (
	"cmp"
	"slices"

	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
	"toolgate/internal/upstream/codec"
)

// A plan is the request of one attempt: the Call's, put into the upstream's dialect.
type plan struct {
	codec.Call
	codec    codec.Codec
	encoding codec.Encoding

	closing    bool // no call may come of it
	formatHeld bool // the JSON format is left for a last call
	withdrawn  bool
	ownCap     bool // the output cap is not the client's

	realNames map[string]string // of tools, by the names sent
	notices   []string
}

func (x *exchange) plan() (*plan, error) {
	d := x.dialect
	p := &plan{Call: codec.Call{Request: x.Request.Clone(), Server: x.endpoint.server, OwnTools: x.OwnTools, Learned: d.learned, Count: x.counting}}
	p.closing = p.OwnTools > 0 && p.ToolChoice.Mode == "none"
	x.planTools(p)
	p.mendHistory(d)
	p.codec = x.endpoint.codecFor(p.API(), d.api(p.Request))
	return p, p.encode()
}

func (x *exchange) planTools(p *plan) {
	d := x.dialect
	switch formatClashes := p.WantsJSON && d.has(formatApart); {
	case p.OwnTools == 0:
	case d.has(noTools):
		if x.WithoutTools != nil {
			p.Messages = x.WithoutTools()
		}
		p.withdrawn = true
		p.dropTools(p.Tools[:len(p.Tools)-p.OwnTools])
	case p.closing && d.has(closeWithoutTools), formatClashes && (p.closing || x.formatDue):
		p.dropTools(nil)
	case formatClashes:
		p.formatHeld = true
		p.Delete("response_format")
	}
	p.shedTools()
	if d.has(plainSchemas) {
		p.editOwnTools(simplifyTool)
	}
	p.mapNames(d.has(strictNames))
}

// dropTools keeps only the given tools of the client's.
func (p *plan) dropTools(kept []chat.Tool) {
	p.Tools, p.OwnTools = kept, 0
	if len(kept) == 0 {
		p.Messages = chat.Flatten(p.Messages)
		p.Delete("tool_choice", "parallel_tool_calls")
	} else if p.ToolChoice.Name != "" && !p.offers(p.ToolChoice.Name) {
		p.Delete("tool_choice")
	}
}

func (p *plan) offers(name string) bool {
	return slices.ContainsFunc(p.Tools, func(t chat.Tool) bool { return t.Name == name })
}

func (p *plan) mendHistory(d dialect) {
	if len(p.Tools) == 0 && d.has(historyNeedsTools) {
		p.Messages = chat.Flatten(p.Messages)
	}
	if len(d.refusedFields) > 0 {
		p.editMessages(func(m chat.Message) chat.Message { return withoutFields(m, d.refusedFields) })
	}
	if len(p.Tools) > 0 && d.has(needsReasoning) {
		p.editMessages(withReasoning)
	}
	if d.has(noUserAfterTool) {
		p.bridgeResults()
	}
}

// editMessages copies the list, which is the caller's, only if a message changes.
func (p *plan) editMessages(edit func(chat.Message) chat.Message) {
	copied := false
	for i, m := range p.Messages {
		if edited := edit(m); &edited.Raw[0] != &m.Raw[0] {
			if !copied {
				p.Messages, copied = slices.Clone(p.Messages), true
			}
			p.Messages[i] = edited
		}
	}
}

func withoutFields(m chat.Message, names []string) chat.Message {
	for _, name := range names {
		if m.Field(name) != nil {
			m = m.With(name, nil)
		}
	}
	if !m.HasCalls() {
		return m
	}
	var calls []rawjson.Value
	for raw := range m.Field("tool_calls").Items() {
		call := raw.Object()
		call.Delete(names...)
		calls = append(calls, call.Value())
	}
	return m.With("tool_calls", rawjson.Array(calls...))
}

// withReasoning fills in a space, since Kimi takes an empty string for a missing one.
func withReasoning(m chat.Message) chat.Message {
	if m.Role != "assistant" || !m.Field("reasoning_content").Empty() {
		return m
	}
	return m.With("reasoning_content", rawjson.Quote(cmp.Or(m.Field("reasoning").Text(), " ")))
}

// bridgeResults lets the assistant speak between a result and a user's message.
// Moving the user's words into the result would make them look like a tool's.
func (p *plan) bridgeResults() {
	bridged := make([]chat.Message, 0, len(p.Messages)+1)
	for i, m := range p.Messages {
		if i > 0 && m.Role == "user" && p.Messages[i-1].Role == "tool" {
			bridged = append(bridged, chat.Assistant("I have read the results."))
		}
		bridged = append(bridged, m)
	}
	p.Messages = bridged
}

// limitOutput applies the lowest of the caps. It never raises the client's.
func (x *exchange) limitOutput(p *plan, held int) {
	p.ownCap = p.MaxOutput == 0
	limit := lowest(held, x.outputCap)
	if limit == 0 && p.ownCap {
		limit = p.codec.Protocol().DefaultCap
	}
	if limit == 0 {
		return
	}
	name := "max_tokens"
	if p.ownCap {
		limit = lowest(limit, x.dialect.maxOutput, x.roomForOutput(p))
		if x.dialect.has(completionTokens) {
			name = "max_completion_tokens"
		}
	}
	p.LimitOutput(limit, name)
}

// lowest ignores zeros, which stand for no limit.
func lowest(limits ...int) int {
	result := 0
	for _, limit := range limits {
		if limit > 0 && (result == 0 || limit < result) {
			result = limit
		}
	}
	return result
}
