package chat

import (
	"slices"

	"toolgate/internal/rawjson"
)

// These build the inner form for the fronts and codecs of other APIs. Their
// arguments are valid JSON, and one that is nil is left out.

// PlainMessage returns a message that is the same in another API, with no copy.
// The caller has scanned raw, and found only the role and a string as content.
func PlainMessage(api API, raw rawjson.Value, role string, content rawjson.Value) Message {
	return Message{Role: role, Raw: raw, content: content, native: &Native{API: api, Items: []rawjson.Value{raw}, plain: true}}
}

// IsPlain reports whether the message is still as PlainMessage made it, so that Raw is its one native item.
func (m Message) IsPlain() bool { return m.native != nil && m.native.plain }

// NewContent returns the content made of pieces, which are strings and parts, and takes
// them over. Text alone becomes one string, the only form that every server takes.
func NewContent(pieces []rawjson.Value) rawjson.Value {
	if !slices.ContainsFunc(pieces, func(piece rawjson.Value) bool { return piece.Kind() == rawjson.Map }) {
		return rawjson.Join(pieces, `\n\n`)
	}
	for i, piece := range pieces {
		if piece.Kind() == rawjson.String {
			pieces[i] = rawjson.Build("type", "text", "text", piece)
		}
	}
	return rawjson.Array(pieces...)
}

// Nested returns {"type": kind, kind: {pairs}}, the form of a tool, a forced
// choice, a format, and a part that is a picture or a file.
func Nested(kind string, pairs ...any) rawjson.Value {
	return rawjson.Build("type", kind, kind, rawjson.Build(pairs...))
}

// Function returns the call as it stands in tool_calls, without what only its Raw has.
func (c Call) Function() rawjson.Value {
	return rawjson.Build("id", c.ID, "type", "function", "function", rawjson.Build("name", c.Name, "arguments", c.Arguments))
}

// AsObject returns a call's arguments, or {} if they are no object, as when they were cut short.
func AsObject(arguments string) rawjson.Value {
	if object, _ := rawjson.Parse([]byte(arguments)); object.Kind() == rawjson.Map {
		return object
	}
	return rawjson.Build()
}

// OddInName reports whether some upstream refuses a character in a tool's name or a call's id.
func OddInName(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '_' && r != '-'
}
