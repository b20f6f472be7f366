package responses

import (
	"math"
	"slices"
	"unicode/utf8"

	"toolgate/internal/chat"
	"toolgate/internal/chat/item"
	"toolgate/internal/rawjson"
)

// Limits on a request, besides those of chat.ScanObject.
const (
	maxMembers = 64 // of an item, a part or a tool

	maxMetadata      = 16
	maxMetadataKey   = 64
	maxMetadataValue = 512
)

// A request is the body of POST /v1/responses, or of a route below it that takes the same. It points into that body.
type request struct {
	fields rawjson.Object // all but input
	input  []entry

	model                     string
	previous, conversation    string
	stream, store, background bool
}

// fieldKinds are of the fields that decide what the proxy does.
var fieldKinds = chat.FieldKinds{
	"input": {rawjson.String, rawjson.List}, "conversation": {rawjson.String, rawjson.Map}, "tool_choice": {rawjson.String, rawjson.Map},
	"instructions": {rawjson.String}, "previous_response_id": {rawjson.String}, "truncation": {rawjson.String},
	"service_tier": {rawjson.String}, "prompt_cache_key": {rawjson.String},
	"store": {rawjson.Bool}, "background": {rawjson.Bool}, "parallel_tool_calls": {rawjson.Bool},
	"max_output_tokens": {rawjson.Number}, "max_tool_calls": {rawjson.Number}, "top_logprobs": {rawjson.Number},
	"temperature": {rawjson.Number}, "top_p": {rawjson.Number},
	"text": {rawjson.Map}, "reasoning": {rawjson.Map}, "metadata": {rawjson.Map}, "prompt": {rawjson.Map}, "prompt_cache_options": {rawjson.Map},
	"include": {rawjson.List},
}

// chatFields are those of chat completions that some servers would obey here too, with what takes their place.
var chatFields = map[string]string{
	"messages": "input", "max_tokens": "max_output_tokens", "max_completion_tokens": "max_output_tokens", "n_predict": "max_output_tokens",
	"response_format": "text.format", "functions": "tools", "n": "one request for each answer",
}

// parseRequest validates and indexes a body in one pass. Its errors are *chat.Error.
func parseRequest(body []byte) (*request, error) {
	r := &request{}
	fields, err := chat.ScanObject(body, func(s *rawjson.Scanner, name string) (value rawjson.Value, err error) {
		if err := checkField(name, s.Peek()); err != nil {
			return nil, err
		}
		if name == "input" && s.Peek() == rawjson.List {
			r.input, value, err = scanItems(s, name)
			return value, err
		}
		return s.Skip()
	})
	if err != nil {
		return nil, err
	}
	if text := fields.Get("input"); text.Kind() == rawjson.String {
		r.input = []entry{newEntry(rawjson.Build("type", item.Message, "role", "user", "content", text))}
	}
	fields.Delete("input")
	r.fields = slices.DeleteFunc(fields, func(m rawjson.Member) bool { return m.Value.Kind() == rawjson.None })
	r.model, r.previous = r.fields.Get("model").Text(), r.fields.Get("previous_response_id").Text()
	r.conversation = r.fields.Get("conversation").Get("id").Or(r.fields.Get("conversation")).Text()
	r.stream, r.background = r.fields.Get("stream").True(), r.fields.Get("background").True()
	r.store = string(r.fields.Get("store")) != "false"
	return r, r.check()
}

func checkField(name string, kind rawjson.Kind) error {
	if kind == rawjson.None {
		return nil
	}
	if instead := chatFields[chat.Fold(name)]; instead != "" {
		return chat.Invalid(name, "%s belongs to chat completions; in the Responses API, use %s.", name, instead)
	}
	return fieldKinds.Check(name, kind)
}

// continuesOwn reports whether the request follows a response or a conversation that only the proxy has.
func (r *request) continuesOwn() bool { return isOwn(r.previous) || isOwn(r.conversation) }

func (r *request) check() error {
	switch {
	case r.model == "":
		return chat.ErrNoModel
	case len(r.input) == 0 && r.previous == "" && r.conversation == "" && r.fields.Get("prompt") == nil:
		return chat.Invalid("input", "The request has no input; send a text or at least one item.")
	case r.previous != "" && r.conversation != "":
		return chat.Invalid("conversation", "Send previous_response_id or conversation, not both.")
	case r.conversation == "" && r.fields.Get("conversation") != nil:
		return chat.Invalid("conversation", "conversation must be an id, or an object that has one.")
	}
	for _, name := range []string{"max_output_tokens", "max_tool_calls"} {
		if n := r.fields.Get(name); n != nil && (n.Float() < 1 || n.Float() != math.Trunc(n.Float())) {
			return chat.Invalid(name, "%s must be a whole number above zero.", name)
		}
	}
	return checkMetadata(r.fields.Get("metadata"))
}

func checkMetadata(metadata rawjson.Value) error {
	pairs := metadata.Object()
	wrong := func(m rawjson.Member) bool {
		return m.Value.Kind() != rawjson.String || utf8.RuneCountInString(m.Name) > maxMetadataKey || utf8.RuneCountInString(m.Value.Text()) > maxMetadataValue
	}
	if kind := metadata.Kind(); kind != rawjson.None && kind != rawjson.Map || len(pairs) > maxMetadata || slices.ContainsFunc(pairs, wrong) {
		return chat.Invalid("metadata", "metadata is an object of at most %d strings of %d characters, under names of %d.", maxMetadata, maxMetadataValue, maxMetadataKey)
	}
	return nil
}
