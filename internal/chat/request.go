// Package chat owns the wire format of chat completions.
//
// Requests and messages stay raw JSON, and only what must change is edited, so
// unknown fields survive in both directions. An Assembler reads an upstream's
// answer in any dialect; a Stream and AppendCompletion write the client's in
// the one form that every client accepts.
package chat

import (
	"slices"

	"toolgate/internal/rawjson"
)

// A Request is a chat completion request. It points into the body that it was
// parsed from, which must not change.
type Request struct {
	// These are what AppendJSON writes, and may be assigned.
	Model    string
	Messages []Message
	Tools    []Tool

	// These only mirror raw fields. Set and Delete keep them up to date.
	ToolChoice   ToolChoice
	Stream       bool
	IncludeUsage bool
	N            int    // at least 1
	MaxOutput    int    // the highest of the output caps; 0 for none
	User         string // safety_identifier, else user
	WantsJSON    bool   // response_format asks for JSON

	// Source is nil if the client speaks chat completions. Clones share it.
	Source *Source

	fields  rawjson.Object // all but model, messages and tools
	changed []string       // of fields, if there is a Source
}

// NewRequest returns the translation of source, still without messages and tools.
// It takes over fields, which are the other top-level ones in the inner form.
func NewRequest(model string, fields rawjson.Object, source *Source) *Request {
	r := &Request{Model: model, Source: source, fields: fields}
	r.readFields()
	return r
}

// API returns the protocol that the client speaks.
func (r *Request) API() API {
	if r.Source == nil {
		return Completions
	}
	return r.Source.API
}

// Changed reports whether a field was given to Set or Delete, so that what
// corresponds to it in Source.Fields no longer holds.
func (r *Request) Changed(name string) bool { return slices.Contains(r.changed, name) }

func (r *Request) noteChange(names ...string) {
	if r.Source != nil {
		r.changed = slices.Concat(r.changed, names)
	}
	r.readFields()
}

// ToolChoice is a request's tool_choice.
type ToolChoice struct {
	Mode string // "" if absent, else "auto", "none", "required", "function" or "allowed_tools"
	Name string // the tool that the mode "function" forces
}

// capFields are the spellings of the output cap. The last is llama.cpp's, where it beats the others.
var capFields = []string{"max_tokens", "max_completion_tokens", "n_predict"}

// Clone returns a copy that can be edited on its own. Appending to its Messages
// or Tools is safe, but their elements are shared.
func (r *Request) Clone() *Request {
	c := *r
	c.Messages, c.Tools = slices.Clip(r.Messages), slices.Clip(r.Tools)
	c.fields = append(make(rawjson.Object, 0, len(r.fields)+2), r.fields...)
	return &c
}

// Field returns a top-level field other than model, messages and tools, or nil
// if it is absent or null.
func (r *Request) Field(name string) rawjson.Value {
	if value := r.fields.Get(name); value.Kind() != rawjson.None {
		return value
	}
	return nil
}

// Fields returns all fields but model, messages and tools, for reading.
func (r *Request) Fields() rawjson.Object { return r.fields }

// Set gives a top-level field other than model, messages and tools a value, which must be JSON.
func (r *Request) Set(name string, raw []byte) {
	r.fields.Set(name, raw)
	r.noteChange(name)
}

// Delete removes top-level fields.
func (r *Request) Delete(names ...string) {
	r.fields.Delete(names...)
	r.noteChange(names...)
}

// LimitOutput lowers the output cap to limit in the client's own spelling, or
// adds it under the given name if the client set none.
func (r *Request) LimitOutput(limit int, name string) {
	if r.Field("max_tokens") == nil && r.Field("max_completion_tokens") == nil {
		r.fields.Delete("max_tokens", "max_completion_tokens")
		r.fields.Set(name, rawjson.Int(limit))
	}
	for _, field := range capFields {
		if value := r.Field(field); value != nil && (value.Int() <= 0 || value.Int() > limit) {
			r.fields.Set(field, rawjson.Int(limit))
		}
	}
	r.readFields()
}

// readFields brings the exported fields that mirror raw ones up to date.
func (r *Request) readFields() {
	r.ToolChoice = readToolChoice(r.Field("tool_choice"))
	r.Stream = r.Field("stream").True()
	r.IncludeUsage = r.Field("stream_options").Get("include_usage").True()
	r.N = max(1, r.Field("n").Int())
	r.User = r.Field("safety_identifier").Or(r.Field("user")).Text()
	format := r.Field("response_format").Get("type").Text()
	r.WantsJSON = format == "json_object" || format == "json_schema"
	r.MaxOutput = 0
	for _, field := range capFields {
		r.MaxOutput = max(r.MaxOutput, r.Field(field).Int())
	}
}

func readToolChoice(v rawjson.Value) ToolChoice {
	if name := toolName(v); name != "" {
		return ToolChoice{Mode: "function", Name: name}
	}
	mode := v.Get("type").Or(v).Text()
	if mode == "any" { // Mistral's word
		mode = "required"
	}
	return ToolChoice{Mode: mode}
}

// toolName reads a tool, a call or a tool_choice, which all keep the name in one place.
func toolName(v rawjson.Value) string {
	return v.Get("function", "name").Or(v.Get("custom", "name")).Text()
}

// Overhead returns the bytes of all that a model may read besides the messages, in whichever form is larger.
func (r *Request) Overhead() int {
	size := membersSize(r.fields)
	if r.Source != nil {
		size = max(size, membersSize(r.Source.Fields))
	}
	for _, tool := range r.Tools {
		size += max(len(tool.Raw), len(tool.Native)) + 1
	}
	return size
}

// Weight adds up the Overhead and the Weight of the messages.
func (r *Request) Weight() (textBytes, attachments int) {
	textBytes = r.Overhead()
	for i := range r.Messages {
		text, files := r.Messages[i].Weight()
		textBytes, attachments = textBytes+text, attachments+files
	}
	return textBytes, attachments
}

func membersSize(members rawjson.Object) (size int) {
	for _, member := range members {
		size += len(member.Name) + len(member.Value) + 4
	}
	return size
}

// Size returns about as many bytes as AppendJSON writes, rather more than fewer.
func (r *Request) Size() int {
	size := 64 + len(r.Model) + r.Overhead()
	for i := range r.Messages {
		size += len(r.Messages[i].Raw) + 1
	}
	return size
}

// AppendJSON appends the request. An empty list of tools is left out.
func (r *Request) AppendJSON(dst []byte) []byte {
	return r.appendJSON(slices.Grow(dst, r.Size()), func(dst, message []byte) []byte { return append(dst, message...) })
}

// Pieces returns what AppendJSON writes, in pieces that share the bytes of large messages.
func (r *Request) Pieces() (pieces [][]byte) {
	last := r.appendJSON(nil, func(dst, message []byte) []byte {
		if len(message) <= maxPooled {
			return append(dst, message...)
		}
		pieces = append(pieces, dst, message)
		return nil
	})
	return append(pieces, last)
}

func (r *Request) appendJSON(dst []byte, appendMessage func(dst, message []byte) []byte) []byte {
	dst = rawjson.AppendQuote(append(dst, `{"model":`...), r.Model)
	dst = append(dst, `,"messages":[`...)
	for i := range r.Messages {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = appendMessage(dst, r.Messages[i].Raw)
	}
	if slices.ContainsFunc(r.Tools, func(t Tool) bool { return t.Raw != nil }) {
		dst = append(dst, `],"tools":[`...)
		for _, tool := range r.Tools {
			if tool.Raw != nil {
				dst = append(rawjson.AppendComma(dst), tool.Raw...)
			}
		}
	}
	return append(r.fields.AppendMembers(append(dst, ']')), '}')
}
