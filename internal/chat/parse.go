package chat

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"toolgate/internal/rawjson"
)

// Limits on a request, besides its size and rawjson.MaxDepth.
const (
	maxFields   = 256
	MaxMessages = 100_000
	MaxTools    = 4096
	maxChoices  = 128
)

// guarded lists the fields that decide what the proxy does or what a call
// costs, by the kind that they must have (None for any). Servers written in Go
// match names in any letter case, so another spelling could make the upstream
// read what the proxy never saw.
var guarded = [...][]string{
	rawjson.String: {"model", "user", "safety_identifier"},
	rawjson.List:   {"messages", "tools", "functions"},
	rawjson.Map:    {"stream_options", "response_format"},
	rawjson.Bool:   {"stream"},
	rawjson.Number: {"n", "max_tokens", "max_completion_tokens", "n_predict"},
	rawjson.None: {"tool_choice", "logprobs", "input", "service_tier", "modalities", "audio", "web_search_options", "models", "plugins",
		"best_of", "prediction", "speed", "search_parameters", "enable_search", "preset", "fallbacks"},
}

// Parse validates and indexes a request in one pass. Its errors are *Error.
func Parse(body []byte) (*Request, error) {
	r := &Request{}
	fields, err := ScanObject(body, func(s *rawjson.Scanner, name string) (rawjson.Value, error) {
		switch {
		case name == "messages" && s.Peek() == rawjson.List:
			return s.Array(func() error { return r.scanMessage(s) })
		case name == "tools" && s.Peek() == rawjson.List:
			return s.Array(func() error { return r.scanTool(s) })
		}
		return s.Skip()
	})
	if err != nil {
		return nil, err
	}
	r.Model, r.fields = fields.Get("model").Text(), fields
	r.fields.Delete("model", "messages", "tools")
	r.report()
	if err := r.check(); err != nil {
		return nil, err
	}
	return r, nil
}

// ParseObject gives the top-level fields of any other JSON body, after the same
// checks on syntax, doubled names and types. Its errors are *Error.
func ParseObject(body []byte) (rawjson.Object, error) {
	return ScanObject(body, func(s *rawjson.Scanner, _ string) (rawjson.Value, error) { return s.Skip() })
}

// ScanObject is ParseObject for a caller that reads the fields in the same pass.
// scanField must consume and return one value; a *Error from it is passed on.
func ScanObject(body []byte, scanField func(*rawjson.Scanner, string) (rawjson.Value, error)) (rawjson.Object, error) {
	s := rawjson.NewScanner(bytes.TrimPrefix(body, []byte("\ufeff")))
	fields := make(rawjson.Object, 0, 8)
	_, err := s.Object(func(rawName []byte) error {
		name := string(rawName)
		if err := checkField(fields, name, s.Peek()); err != nil {
			return err
		}
		value, err := scanField(&s, name)
		fields = append(fields, rawjson.Member{Name: name, Value: value})
		return err
	})
	if err == nil {
		err = s.End()
	}
	if err == nil {
		return fields, nil
	}
	if _, explained := errors.AsType[*Error](err); explained {
		return nil, err
	}
	return nil, Invalid("", "The request body is not a valid JSON object: %v.", err)
}

func checkField(earlier rawjson.Object, name string, kind rawjson.Kind) error {
	if len(earlier) == maxFields {
		return Invalid("", "The request has more than %d top-level fields; send fewer.", maxFields)
	}
	if earlier.Get(name) != nil {
		return Invalid("", "The field %.64q occurs twice; send it once.", name)
	}
	for i, fields := range guarded {
		for _, field := range fields {
			switch want := rawjson.Kind(i); {
			case !strings.EqualFold(name, field):
			case name != field:
				return Invalid(field, "The field %q could be read as a second %q; send it once, in lower case.", name, field)
			case kind != want && kind != rawjson.None && want != rawjson.None:
				return Invalid(name, "%s must be %v, not %v.", name, want, kind)
			}
		}
	}
	return nil
}

func (r *Request) scanMessage(s *rawjson.Scanner) error {
	if len(r.Messages) == MaxMessages {
		return Invalid("messages", "The request has more than %d messages; send fewer.", MaxMessages)
	}
	m, err := scanMessage(s)
	if err == nil {
		r.Messages = append(r.Messages, m)
	} else if fault, ok := errors.AsType[*messageFault](err); ok {
		param := fmt.Sprintf("messages[%d]%s", len(r.Messages), fault.field)
		return Invalid(param, "%s %s.", param, fault.problem)
	}
	return err
}

func (r *Request) scanTool(s *rawjson.Scanner) error {
	raw, err := s.Skip()
	switch {
	case err != nil:
		return err
	case len(r.Tools) == MaxTools:
		return Invalid("tools", "The request has more than %d tools; send fewer.", MaxTools)
	case raw.Kind() != rawjson.Map:
		return Invalid("tools", "tools[%d] must be an object, not %v.", len(r.Tools), raw.Kind())
	}
	r.Tools = append(r.Tools, Tool{Name: toolName(raw), Raw: raw})
	return nil
}

func (r *Request) check() error {
	n, choice := r.Field("n"), r.Field("tool_choice").Kind()
	switch {
	case r.Model == "":
		return Invalid("model", "The request names no model; GET /v1/models lists them.")
	case len(r.Messages) == 0:
		return Invalid("messages", "The request has no messages; send at least one.")
	case n != nil && (n.Float() != float64(r.N) || r.N > maxChoices):
		return Invalid("n", "n must be a whole number from 1 to %d.", maxChoices)
	case choice != rawjson.None && choice != rawjson.String && choice != rawjson.Map:
		return Invalid("tool_choice", "tool_choice must be a string or an object, not %v.", choice)
	}
	for _, field := range capFields {
		if value := r.Field(field); value.Float() != float64(int64(value.Float())) {
			return Invalid(field, "%s must be a whole number.", field)
		}
	}
	return nil
}

// messageFault is what is wrong with a message that is valid JSON.
type messageFault struct{ field, problem string }

func (f *messageFault) Error() string { return "message" + f.field + " " + f.problem }

func scanMessage(s *rawjson.Scanner) (m Message, err error) {
	if kind := s.Peek(); kind != rawjson.Map {
		if _, err := s.Skip(); err != nil {
			return m, err
		}
		return m, &messageFault{"", "must be an object, not " + kind.String()}
	}
	var role rawjson.Value
	m.Raw, err = s.Object(func(name []byte) (err error) {
		switch string(name) {
		case "role":
			return scanOnce(s, ".role", &role)
		case "tool_calls":
			return scanOnce(s, ".tool_calls", &m.calls)
		case nativeField:
			return &messageFault{"." + nativeField, "is the proxy's own; leave it out"}
		case "content":
			if m.content != nil || s.Peek() != rawjson.List {
				return scanOnce(s, ".content", &m.content)
			}
			m.content, err = s.Array(func() error { return m.scanPart(s) })
		default:
			_, err = s.Skip()
		}
		return err
	})
	if err != nil {
		return m, err
	}
	m.Role, m.indexed = roleName(role), true
	return m, m.check()
}

func scanOnce(s *rawjson.Scanner, field string, into *rawjson.Value) (err error) {
	if *into != nil {
		return &messageFault{field, "occurs twice; send it once"}
	}
	*into, err = s.Skip()
	return err
}

// scanPart weighs one part of the content. Only known media count as
// attachments: a part of any other type may be text to the upstream.
func (m *Message) scanPart(s *rawjson.Scanner) error {
	if s.Peek() != rawjson.Map {
		_, err := s.Skip()
		return err
	}
	media := 0
	_, err := s.Object(func(name []byte) error {
		value, err := s.Skip()
		switch string(name) {
		case "image_url", "input_audio", "file", "video_url", "audio_url":
			if !value.Empty() {
				media += len(value)
			}
		}
		return err
	})
	if media > 0 {
		m.attachments++
		m.attachmentBytes += media
	}
	return err
}

func (m *Message) check() error {
	switch content, calls := m.content.Kind(), m.calls.Kind(); {
	case m.Role == "":
		return &messageFault{".role", `must be a string such as "user"`}
	case content != rawjson.None && content != rawjson.String && content != rawjson.List:
		return &messageFault{".content", "must be a string or an array of parts, not " + content.String()}
	case calls != rawjson.None && calls != rawjson.List:
		return &messageFault{".tool_calls", "must be an array, not " + calls.String()}
	}
	return nil
}

// roleName spares the usual roles an allocation.
func roleName(role rawjson.Value) string {
	for _, usual := range [...]string{"user", "assistant", "tool", "system"} {
		if string(role.Escaped()) == usual {
			return usual
		}
	}
	return role.Text()
}
