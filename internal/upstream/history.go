package upstream

import (
	"cmp"
	"slices"
	"strings"

	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
)

// planSignatures keeps one vendor's signed reasoning from another.
func (s *series) planSignatures(p *plan) {
	refused := s.dialect.has(noSignatures)
	if !refused && s.target == s.own && s.router.signers.empty() {
		return
	}
	p.editMessages(func(m chat.Message) chat.Message {
		if refused && m.Signatures() != nil || s.router.signers.foreign(m, s.target, s.own) {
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
