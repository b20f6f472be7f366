package chat

import (
	"fmt"
	"slices"
	"strings"
)

// WithSystem returns messages with text added to the leading system or developer
// message, or in a new one: many chat templates allow only one, and only first.
// The client's text comes first, so that its prefix stays cacheable.
func WithSystem(messages []Message, text string) []Message {
	if text == "" {
		return messages
	}
	if len(messages) > 0 && (messages[0].Role == "system" || messages[0].Role == "developer") {
		return slices.Concat([]Message{messages[0].WithMoreText(text)}, messages[1:])
	}
	return slices.Concat([]Message{System(text)}, messages)
}

// Flatten returns messages with tool calls and their results turned into text,
// for a model that gets no tools or that did not make those calls. Results
// become user messages, because they are not the assistant's words, and are
// joined with their neighbours, because some templates want roles to alternate.
func Flatten(messages []Message) []Message {
	flat := make([]Message, 0, len(messages))
	names := map[string]string{}
	var results []string
	for _, m := range messages {
		if m.Role == "tool" {
			results = append(results, fmt.Sprintf("[Result of %s]\n%s", names[m.CallID()], m.Text()))
			continue
		}
		if len(results) > 0 {
			text := strings.Join(results, "\n\n")
			if results = nil; m.Role == "user" {
				m = m.withTextFirst(text)
			} else {
				flat = append(flat, User(text))
			}
		}
		if m.HasCalls() {
			m = flattenCalls(m, names)
		}
		flat = append(flat, m)
	}
	if len(results) > 0 {
		flat = append(flat, User(strings.Join(results, "\n\n")))
	}
	return flat
}

// flattenCalls notes in names which tool each id stands for.
func flattenCalls(m Message, names map[string]string) Message {
	lines := []string{m.Text()}
	for _, call := range m.Calls() {
		names[call.ID] = call.Name
		lines = append(lines, fmt.Sprintf("[Called %s with %s]", call.Name, call.Arguments))
	}
	return Assistant(strings.TrimSpace(strings.Join(lines, "\n")))
}

func (m Message) withTextFirst(text string) Message {
	if parts := m.Parts(); parts != nil {
		return m.WithParts(slices.Insert(parts, 0, TextPart(text)))
	}
	return m.WithText(text + "\n\n" + m.Text())
}
