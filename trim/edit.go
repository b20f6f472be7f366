package trim

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// A shortened result keeps both ends: they tell the most, and hold any tags around it.
const headBytes, tailBytes = 200, 120

// shorten cuts the middle out of a tool result, if that is worth it.
func shorten(m Message) (Message, bool) {
	text := textOf(gjson.GetBytes(m.JSON, "content"))
	if len(text) < 2*(headBytes+tailBytes) {
		return m, false
	}
	head, tail := strings.ToValidUTF8(text[:headBytes], ""), strings.ToValidUTF8(text[len(text)-tailBytes:], "")
	text = fmt.Sprintf("%s\n[%d bytes were left out to fit the context window. Call the tool again if you need them.]\n%s",
		head, len(text)-len(head)-len(tail), tail)
	raw, err := sjson.SetRawBytes(m.JSON, "content", quote(text))
	short := Message{JSON: raw, Own: m.Own, TextBytes: len(raw)}
	return short, err == nil && short.TextBytes < m.TextBytes
}

func textOf(content gjson.Result) string {
	if !content.IsArray() {
		return content.Str
	}
	var texts []string
	for _, part := range content.Get("#.text").Array() {
		texts = append(texts, part.Str)
	}
	return strings.Join(texts, "\n")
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
	raw := fmt.Appendf(nil, `{"role":"system","content":%s}`, quote(note))
	return slices.Insert(messages, 0, Message{JSON: raw, Own: true, TextBytes: len(raw)})
}

func extend(m Message, paragraph string) (Message, error) {
	path, value := "content", quote(paragraph)
	switch content := gjson.GetBytes(m.JSON, "content"); {
	case content.IsArray():
		path, value = "content.-1", fmt.Appendf(nil, `{"type":"text","text":%s}`, value)
	case content.Type == gjson.String:
		value = slices.Concat([]byte(strings.TrimSuffix(content.Raw, `"`)), []byte(`\n\n`), value[1:])
	}
	raw, err := sjson.SetRawBytes(m.JSON, path, value)
	return Message{JSON: raw, Own: m.Own, TextBytes: m.TextBytes + len(raw) - len(m.JSON), Attachments: m.Attachments}, err
}

func quote(text string) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string cannot fail
	return bytes.TrimSpace(out.Bytes())
}
