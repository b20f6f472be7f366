package completions

import (
	"slices"
	"strings"

	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
	"toolgate/internal/upstream/cachemark"
	"toolgate/internal/upstream/codec"
)

const noMarks = "no cache marks"

// takesMarks reports whether a call goes to Claude through OpenRouter, or
// through a gateway that has taken over its names. They pass cache marks on.
func takesMarks(call codec.Call) bool {
	return !call.Has(noMarks) && (strings.Contains(call.Model, "anthropic/claude") || call.Server.Host == "openrouter.ai" && strings.Contains(call.Model, "claude"))
}

// withMarks returns the request's messages with cache marks on their text.
func withMarks(r *chat.Request) []chat.Message {
	prompt := cachemark.Prompt{Automatic: r.Field(cachemark.Field)}
	for _, tool := range r.Tools {
		prompt.Tool(tool.Raw)
	}
	for _, m := range r.Messages {
		prompt.Message(m.Role, m.Raw)
	}
	messages := slices.Clone(r.Messages)
	for _, i := range prompt.Places() {
		messages[i] = marked(messages[i])
	}
	return messages
}

func marked(m chat.Message) chat.Message {
	parts := m.Parts()
	if content := m.Content(); content.Kind() == rawjson.String {
		parts = []chat.Part{{Type: "text", Raw: rawjson.Build("type", "text", "text", content)}}
	}
	for i, part := range slices.Backward(parts) {
		if part.Type == "text" && strings.TrimSpace(part.Text()) != "" {
			parts[i].Raw = part.Raw.With(cachemark.Field, cachemark.Mark)
			return m.WithParts(parts)
		}
	}
	return m
}
