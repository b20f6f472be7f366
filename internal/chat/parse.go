package chat

import (
	"errors"
	"fmt"

	"toolgate/internal/rawjson"
)

// Limits on a request, besides its size and rawjson.MaxDepth.
const (
	maxFields   = 256
	MaxMessages = 100_000
	MaxTools    = 4096
	maxChoices  = 128
)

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
	r.readFields()
	if err := r.check(); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *Request) scanMessage(s *rawjson.Scanner) error {
	if len(r.Messages) == MaxMessages {
		return TooMany("messages", MaxMessages, "messages")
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
		return TooMany("tools", MaxTools, "tools")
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
		return ErrNoModel
	case len(r.Messages) == 0:
		return ErrNoMessages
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
