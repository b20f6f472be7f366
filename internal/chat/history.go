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
	if len(messages) > 0 && messages[0].IsSystem() {
		return slices.Concat([]Message{messages[0].WithMoreText(text)}, messages[1:])
	}
	return slices.Concat([]Message{System(text)}, messages)
}

// Flatten returns messages with tool calls and their results turned into text,
// for a model that gets no tools or that did not make those calls. Results
// become user messages, because they are not the assistant's words, and are
// joined with their neighbours, because some templates want roles to alternate.
func Flatten(messages []Message) []Message {
	return FlattenAs(messages,
		func(call Call) string { return fmt.Sprintf("[Called %s with %s]", call.Name, call.Arguments) },
		func(name string, result Message) string {
			return fmt.Sprintf("[Result of %s]\n%s", name, result.Text())
		})
}

// FlattenAs is Flatten in the caller's words. It returns a new slice.
func FlattenAs(messages []Message, writeCall func(Call) string, writeResult func(name string, result Message) string) []Message {
	flat := make([]Message, 0, len(messages))
	names := map[string]string{}
	var results []string
	for _, m := range messages {
		if m.Role == "tool" {
			results = append(results, writeResult(names[m.CallID()], m))
			continue
		}
		if len(results) > 0 {
			text := strings.Join(results, "\n\n")
			if m.Role == "user" {
				m = m.withTextFirst(text)
			} else {
				flat = append(flat, User(text))
			}
			results = nil
		}
		if m.HasCalls() {
			m = flattenCalls(m, names, writeCall)
		}
		flat = append(flat, m)
	}
	if len(results) > 0 {
		flat = append(flat, User(strings.Join(results, "\n\n")))
	}
	return flat
}

// flattenCalls notes in names which tool each id stands for.
func flattenCalls(m Message, names map[string]string, write func(Call) string) Message {
	lines := []string{strings.TrimRight(m.Text(), "\n")}
	for _, call := range m.Calls() {
		names[call.ID] = call.Name
		lines = append(lines, write(call))
	}
	return Assistant(strings.TrimSpace(strings.Join(lines, "\n")))
}

func (m Message) withTextFirst(text string) Message {
	if parts := m.Parts(); parts != nil {
		return m.WithParts(slices.Insert(parts, 0, TextPart(text)))
	}
	return m.WithText(text + "\n\n" + m.Text())
}
