package chat

import (
	"slices"
	"strings"

	"toolgate/internal/rawjson"
)

// A Message is one message as raw JSON. It is immutable, and only this package
// makes one: never assign to its fields.
type Message struct {
	Role string
	Raw  []byte

	// Where things are in Raw, as found while validating it.
	content, calls  rawjson.Value
	attachments     int
	attachmentBytes int

	native *Native
}

// ParseMessage validates one message. The result points into raw.
func ParseMessage(raw []byte) (Message, error) {
	s := rawjson.NewScanner(raw)
	m, err := scanMessage(&s)
	if err == nil {
		err = s.End()
	}
	return m, err
}

// newMessage indexes JSON that this package has put together from valid parts.
func newMessage(raw []byte) Message {
	m, _ := ParseMessage(raw)
	m.Raw = raw
	return m
}

// NewMessage puts a message together from valid JSON, with one copy of it. The
// content is a string, an array of parts or nil; more holds fields such as
// tool_calls and tool_call_id, of which those with a nil value are left out.
func NewMessage(role string, content rawjson.Value, more ...rawjson.Member) Message {
	size := len(role) + len(content) + 32
	for _, field := range more {
		size += len(field.Name) + len(field.Value) + 4
	}
	raw := rawjson.AppendQuote(append(make([]byte, 0, size), `{"role":`...), role)
	add := func(name string, value rawjson.Value) rawjson.Value {
		raw = append(rawjson.AppendName(raw, name), value...)
		return raw[len(raw)-len(value) : len(raw) : len(raw)]
	}
	if content == nil {
		content = rawjson.Null
	}
	m := Message{Role: role, content: add("content", content)}
	for _, field := range more {
		if field.Value == nil {
			continue
		}
		if value := add(field.Name, field.Value); field.Name == "tool_calls" {
			m.calls = value
		}
	}
	if content.Kind() == rawjson.List {
		s := rawjson.NewScanner(content)
		_, _ = s.Array(func() error { return m.scanPart(&s) })
	}
	raw = append(raw, '}')
	m.Raw = raw
	return m
}

// System returns a system message.
func System(text string) Message { return textMessage("system", text) }

// User returns a user message.
func User(text string) Message { return textMessage("user", text) }

// Assistant returns an assistant message.
func Assistant(text string) Message { return textMessage("assistant", text) }

func textMessage(role, text string) Message {
	raw := rawjson.AppendQuote(append(make([]byte, 0, len(text)+len(text)/16+40), `{"role":`...), role)
	raw = append(raw, `,"content":`...)
	start := len(raw)
	raw = append(rawjson.AppendQuote(raw, text), '}')
	return Message{Role: role, Raw: raw, content: raw[start : len(raw)-1 : len(raw)-1]}
}

// ToolResult returns the message that answers the call with the given id.
func ToolResult(id, text string) Message {
	return newMessage(rawjson.Build("role", "tool", "tool_call_id", id, "content", text))
}

// Field returns one of the message's fields, or nil.
func (m Message) Field(name string) rawjson.Value { return rawjson.Value(m.Raw).Get(name) }

// Content returns the raw content: a string, an array of parts, null or nil.
func (m Message) Content() rawjson.Value { return m.content }

// Text returns the content, or its text parts joined by newlines.
func (m Message) Text() string {
	content := m.Content()
	if content.Kind() == rawjson.String {
		return content.Text()
	}
	return string(appendText(nil, content, "\n"))
}

func appendText(dst []byte, content rawjson.Value, separator string) []byte {
	start := len(dst)
	for part := range content.Items() {
		if text := partText(part); !text.Empty() {
			if len(dst) > start {
				dst = append(dst, separator...)
			}
			dst = text.AppendText(dst)
		}
	}
	return content.AppendText(dst)
}

// Reasoning returns what an assistant thought, under either of its names.
func (m Message) Reasoning() string {
	return m.Field("reasoning_content").Or(m.Field("reasoning")).Text()
}

// IsSystem reports whether the message is a system or developer message.
func (m Message) IsSystem() bool { return m.Role == "system" || m.Role == "developer" }

// CallID returns the id of the call that a tool message answers.
func (m Message) CallID() string { return m.Field("tool_call_id").Text() }

// HasCalls reports whether the message calls tools.
func (m Message) HasCalls() bool { return !m.calls.Empty() }

// Calls returns the message's tool calls.
func (m Message) Calls() []Call {
	var calls []Call
	for raw := range m.calls.Items() {
		calls = append(calls, readCall(raw))
	}
	return calls
}

// Weight returns the number of images, sounds and files in the message, and an
// upper bound on the bytes of everything else.
func (m Message) Weight() (textBytes, attachments int) {
	return max(len(m.Raw), m.native.size()) - m.attachmentBytes, m.attachments
}

// With returns the message with a field set, or removed if value is nil.
func (m Message) With(name string, value []byte) Message {
	return m.edited(rawjson.Value(m.Raw).With(name, value))
}

// WithText returns the message with text as its whole content.
func (m Message) WithText(text string) Message {
	if text == "" && m.HasCalls() {
		return m.With("content", rawjson.Null)
	}
	return m.With("content", rawjson.Quote(text))
}

// WithMoreText returns the message with a paragraph added to its content.
func (m Message) WithMoreText(text string) Message {
	next := m.withParagraph(text)
	if n := m.native; n != nil && !n.Edited {
		next.native = &Native{API: n.API, Items: n.Items, More: strings.TrimPrefix(n.More+"\n\n"+text, "\n\n")}
	}
	return next
}

func (m Message) withParagraph(text string) Message {
	content := m.Content()
	switch {
	case content.Empty():
		return m.WithText(text)
	case content.Kind() == rawjson.List:
		return m.WithParts(append(m.Parts(), TextPart("\n\n"+text)))
	}
	return m.With("content", slices.Concat(content[:len(content)-1], []byte(`\n\n`), rawjson.Quote(text)[1:]))
}

// WithCalls returns the message with these calls, in the form that upstreams
// accept as history: arguments that are not a JSON object become {}, and empty
// content is null beside calls and "" without them.
func (m Message) WithCalls(calls []Call) Message {
	fields := rawjson.Value(m.Raw).Object()
	setCalls(&fields, calls)
	return m.edited(fields.Value())
}

func setCalls(message *rawjson.Object, calls []Call) {
	if len(calls) == 0 {
		message.Set("content", message.Get("content").Or(rawjson.Quote("")))
		message.Delete("tool_calls")
		return
	}
	list := make([]rawjson.Value, len(calls))
	for i, call := range calls {
		list[i] = call.replayable().object().Value()
	}
	message.Set("content", message.Get("content").Or(rawjson.Null))
	message.Set("tool_calls", rawjson.Array(list...))
}

// A Part is one element of a message's content.
type Part struct {
	Type string // such as "text", "image_url" or "file"
	Raw  rawjson.Value
}

// TextPart returns a part that holds text.
func TextPart(text string) Part {
	return Part{Type: "text", Raw: rawjson.Build("type", "text", "text", text)}
}

// Text returns the text of a text part, else "".
func (p Part) Text() string { return partText(p.Raw).Text() }

func partText(part rawjson.Value) rawjson.Value {
	if part.Kind() == rawjson.String {
		return part
	}
	switch string(part.Get("type").Escaped()) {
	case "text", "input_text", "output_text", "":
		return part.Get("text")
	}
	return nil
}

// Parts returns the parts of the content, or nil if it is not an array.
func (m Message) Parts() []Part {
	var parts []Part
	for raw := range m.Content().Items() {
		parts = append(parts, Part{Type: raw.Get("type").Text(), Raw: raw})
	}
	return parts
}

// WithParts returns the message with these parts as its content.
func (m Message) WithParts(parts []Part) Message {
	// The parts may be large, so they are copied only once.
	fields := rawjson.Value(m.Raw).Object()
	at := slices.IndexFunc(fields, func(member rawjson.Member) bool { return member.Name == "content" })
	if at < 0 {
		at = len(fields)
	}
	before, after := fields[:at], slices.Clone(fields[at:])
	after.Delete("content")
	head, tail := rawjson.AppendName(before.AppendMembers([]byte("{")), "content"), after.AppendMembers([]byte("]"))
	size := len(head) + len(tail) + 2
	for _, part := range parts {
		size += len(part.Raw) + 1
	}
	raw := append(append(make([]byte, 0, size), head...), '[')
	for _, part := range parts {
		raw = append(rawjson.AppendComma(raw), part.Raw...)
	}
	return m.edited(append(append(raw, tail...), '}'))
}
