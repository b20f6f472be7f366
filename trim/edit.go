package trim

import (
	"fmt"
	"slices"
	"strings"

	"toolgate/internal/rawjson"
)

// A shortened result keeps both ends: they tell the most, and hold any tags around it.
const headBytes, tailBytes = 200, 120

// shorten cuts the middle out of a tool result, if that is worth it.
func shorten(m Message) (Message, bool) {
	text := textOf(m.value().Get("content"))
	if len(text) < 2*(headBytes+tailBytes) {
		return m, false
	}
	head, tail := strings.ToValidUTF8(text[:headBytes], ""), strings.ToValidUTF8(text[len(text)-tailBytes:], "")
	text = fmt.Sprintf("%s\n[%d bytes were left out to fit the context window. Call the tool again if you need them.]\n%s",
		head, len(text)-len(head)-len(tail), tail)
	raw, err := withContent(m, rawjson.Quote(text))
	short := Message{JSON: raw, Own: m.Own, TextBytes: len(raw)}
	return short, err == nil && short.TextBytes < m.TextBytes
}

func textOf(content rawjson.Value) string {
	var texts []string
	for part := range content.Items() {
		if text := part.Get("text"); text != nil {
			texts = append(texts, text.Text())
		}
	}
	return content.Text() + strings.Join(texts, "\n")
}

// withNote adds a paragraph to the leading system message, making one if need
// be. Anywhere else it would break some model's rule on the order of roles.
func withNote(messages []Message, note string) []Message {
	if len(messages) > 0 && roleOf(messages[0]) == roleSystem {
		if extended, err := extend(messages[0], note); err == nil {
			messages[0] = extended
			return messages
		}
	}
	raw := rawjson.Build("role", "system", "content", note)
	return slices.Insert(messages, 0, Message{JSON: raw, Own: true, TextBytes: len(raw)})
}

func extend(m Message, paragraph string) (Message, error) {
	extended := rawjson.Quote(paragraph)
	switch content := m.value().Get("content"); content.Kind() {
	case rawjson.List:
		extended = rawjson.Array(append(slices.Collect(content.Items()), rawjson.Build("type", "text", "text", paragraph))...)
	case rawjson.String:
		extended = slices.Concat(content[:len(content)-1], []byte(`\n\n`), extended[1:])
	}
	raw, err := withContent(m, extended)
	return Message{JSON: raw, Own: m.Own, TextBytes: m.TextBytes + len(raw) - len(m.JSON), Attachments: m.Attachments}, err
}

// withContent fails for a message that is not JSON, of which an edit would lose the rest.
func withContent(m Message, content rawjson.Value) ([]byte, error) {
	message, err := rawjson.Parse(m.JSON)
	return message.With("content", content), err
}
