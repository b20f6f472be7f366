package upstream

import (
	"cmp"
	"slices"
	"strings"

	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
	"toolgate/internal/upstream/codec"
	"toolgate/internal/upstream/texttools"
)

// A plan is the request of one attempt: the Call's, put into the upstream's dialect.
type plan struct {
	codec.Call
	codec    codec.Codec
	encoding codec.Encoding

	closing    bool // no call may come of it
	formatHeld bool // the JSON format is left for a last call
	withdrawn  bool
	workspace  bool // the proxy has tools here, so attachments are files too
	cap        outputCap

	form   *texttools.Form // if the tools go by text
	forced bool            // and the model was told to call one

	realNames map[string]string // of tools, by the names sent
	notices   []string
}

// plan makes the next attempt's request. Where the protocol is the proxy's own
// choice and lacks what a chat client needs, the client's is spoken instead.
func (x *exchange) plan() (*plan, error) {
	p, err := x.planIn("")
	if err != nil && x.Request.API() == chat.Completions {
		return x.planIn(chat.Completions)
	}
	return p, err
}

// planIn takes the given protocol unless the settings or the upstream ask for another.
func (x *exchange) planIn(api chat.API) (*plan, error) {
	d := x.dialect
	p := &plan{Call: codec.Call{Request: x.Request.Clone(), Server: x.target.server, OwnTools: x.OwnTools, Learned: d.learned}}
	p.closing = p.OwnTools > 0 && p.ToolChoice.Mode == "none"
	p.workspace = p.OwnTools > 0
	x.planTools(p)
	p.codec = x.target.codecFor(p.API(), cmp.Or(d.api(p.Request), api))
	if len(d.refusedOptions) > 0 {
		p.Delete(d.refusedOptions...)
		p.notice("%s does not take %s, so that was left out.", p.Model, strings.Join(d.refusedOptions, ", "))
	}
	x.planSignatures(p)
	x.planMedia(p)
	if x.byText() && len(p.Tools) > 0 {
		if err := p.describeTools(); err != nil {
			return nil, err
		}
	}
	p.mendHistory(d)
	return p, p.encode()
}

func (x *exchange) planTools(p *plan) {
	if x.byText() {
		x.planTextTools(p)
		return
	}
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
	if len(d.refusedKeywords) > 0 {
		p.editOwnTools(func(t chat.Tool) chat.Tool { return withoutKeywords(t, d.refusedKeywords) })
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

// planSignatures keeps one vendor's signed reasoning from another.
func (x *exchange) planSignatures(p *plan) {
	refused := x.dialect.has(noSignatures)
	if !refused && x.target == x.own && x.router.signers.empty() {
		return
	}
	p.editMessages(func(m chat.Message) chat.Message {
		if refused && m.Signatures() != nil || x.router.signers.foreign(m, x.target, x.own) {
			return m.Unsigned()
		}
		return m
	})
}

func (p *plan) mendHistory(d dialect) {
	if len(p.Tools) == 0 && d.has(historyNeedsTools) {
		p.Messages = chat.Flatten(p.Messages)
	}
	if len(d.refusedFields) > 0 {
		p.editMessages(func(m chat.Message) chat.Message {
			if m.Role != "assistant" {
				return m
			}
			return m.WithoutFields(d.refusedFields...)
		})
	}
	if len(p.Tools) > 0 && d.has(needsReasoning) {
		p.editMessages(withReasoning)
	}
	if d.has(oneSystemMessage) && p.hasOddSystemMessage() {
		p.joinSystemMessages()
	}
	if d.has(needsSignatures) {
		p.editMessages(withStandInSignature)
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

// withReasoning fills in a space, since Kimi takes an empty string for a missing one.
func withReasoning(m chat.Message) chat.Message {
	if m.Role != "assistant" || !m.Field("reasoning_content").Empty() {
		return m
	}
	return m.With("reasoning_content", rawjson.Quote(cmp.Or(m.Field("reasoning").Text(), " ")))
}

// withStandInSignature gives calls that Gemini did not make the value that it documents for them.
func withStandInSignature(m chat.Message) chat.Message {
	if !m.HasCalls() || m.Signatures() != nil {
		return m
	}
	calls := m.Calls()
	calls[0].Raw = rawjson.Value(calls[0].Raw).With("extra_content", []byte(`{"google":{"thought_signature":"skip_thought_signature_validator"}}`))
	return m.WithCalls(calls)
}

func (p *plan) hasOddSystemMessage() bool {
	return len(p.Messages) > 0 && (p.Messages[0].Role == "developer" || slices.ContainsFunc(p.Messages[1:], chat.Message.IsSystem))
}

// joinSystemMessages makes one system message of all, and puts it first.
func (p *plan) joinSystemMessages() {
	var texts []string
	for _, m := range p.Messages {
		if m.IsSystem() {
			texts = append(texts, m.Text())
		}
	}
	p.Messages = chat.WithSystem(slices.DeleteFunc(slices.Clone(p.Messages), chat.Message.IsSystem), strings.Join(texts, "\n\n"))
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
