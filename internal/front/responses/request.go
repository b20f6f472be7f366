package responses

import (
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"toolgate/internal/chat"
	"toolgate/internal/chat/item"
	"toolgate/internal/rawjson"
)

// Limits on a request, besides those of chat.ScanObject.
const (
	maxItems   = 100_000
	maxTools   = 4096
	maxMembers = 64 // of an item, a part or a tool

	maxMetadata      = 16
	maxMetadataKey   = 64
	maxMetadataValue = 512
)

// A request is the body of POST /v1/responses, or of one of its likes. It points into that body.
type request struct {
	fields rawjson.Object // all but input
	input  []entry

	model                     string
	previous, conversation    string
	stream, store, background bool
}

// An entry is an item, opened for reading.
type entry struct {
	rawjson.Object
	raw  rawjson.Value
	kind string
}

func newEntry(raw rawjson.Value) entry {
	members := raw.Object()
	return entry{members, raw, item.Type(members)}
}

func (e entry) id() string { return e.Get("id").Text() }

// with returns the item with one member set, or removed if value is nil.
func (e entry) with(name string, value rawjson.Value) entry {
	e.Object = slices.Clone(e.Object)
	e.Set(name, value)
	e.raw = e.Value()
	return e
}

func userMessage(text rawjson.Value) entry {
	return newEntry(rawjson.Build("type", item.Message, "role", "user", "content", text))
}

// fieldKinds are the fields that decide what the proxy does, with the kinds that
// each may have. As in chat, each must be spelt in lower case, or an upstream
// could read what the proxy never saw.
var fieldKinds = map[string][]rawjson.Kind{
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
		r.input = []entry{userMessage(text)}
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
	lower := strings.ToLower(strings.ToUpper(name)) // folds as Go's JSON does
	want, known := fieldKinds[lower]
	switch {
	case kind == rawjson.None:
	case chatFields[lower] != "":
		return chat.Invalid(name, "%s belongs to chat completions; in the Responses API, use %s.", name, chatFields[lower])
	case known && name != lower:
		return chat.Invalid(lower, "The field %q could be read as a second %q; send it once, in lower case.", name, lower)
	case known && !slices.Contains(want, kind):
		return chat.Invalid(name, "%s must be %s, not %v.", name, strings.Join(kindNames(want), " or "), kind)
	}
	return nil
}

func kindNames(kinds []rawjson.Kind) (names []string) {
	for _, kind := range kinds {
		names = append(names, kind.String())
	}
	return names
}

// scanItems consumes the list of items that is the named field.
func scanItems(s *rawjson.Scanner, field string) (entries []entry, list rawjson.Value, err error) {
	list, err = s.Array(func() error {
		if len(entries) == maxItems {
			return chat.Invalid(field, "The request has more than %d items; send fewer.", maxItems)
		}
		members, raw, err := scanMembers(s)
		entries = append(entries, entry{members, raw, item.Type(members)})
		return within(field, len(entries)-1, err)
	})
	return entries, list, err
}

// scanMembers consumes an object. Parsers differ on which of two members of one
// name counts, and some ignore case, so it refuses any such pair.
func scanMembers(s *rawjson.Scanner) (rawjson.Object, rawjson.Value, error) {
	if kind := s.Peek(); kind != rawjson.Map {
		if _, err := s.Skip(); err != nil {
			return nil, nil, err
		}
		return nil, nil, faultf("", "must be an object, not %v", kind)
	}
	members := make(rawjson.Object, 0, 4)
	raw, err := s.Object(func(rawName []byte) error {
		name := string(rawName)
		switch {
		case len(members) == maxMembers:
			return faultf("", "has more than %d fields; send fewer", maxMembers)
		case slices.ContainsFunc(members, func(m rawjson.Member) bool { return strings.EqualFold(m.Name, name) }):
			return faultf("", "has the field %.64q twice; send it once", name)
		}
		value, err := s.Skip()
		members = append(members, rawjson.Member{Name: name, Value: value})
		return err
	})
	return members, raw, err
}

// eachObject calls visit for each element of a list of parts or tools, which is the named field.
func eachObject(field string, list rawjson.Value, visit func(members rawjson.Object, raw rawjson.Value) error) error {
	switch kind := list.Kind(); kind {
	case rawjson.None:
		return nil
	case rawjson.List:
	default:
		return faultf(field, "must be an array, not %v", kind)
	}
	s, position := rawjson.NewScanner(list), -1
	_, err := s.Array(func() error {
		position++
		members, raw, err := scanMembers(&s)
		if err == nil {
			err = visit(members, raw)
		}
		return within(field, position, err)
	})
	return err
}

func (r *request) check() error {
	switch {
	case r.model == "":
		return chat.Invalid("model", "The request names no model; GET /v1/models lists them.")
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
