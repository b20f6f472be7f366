package chat

import (
	"crypto/rand"

	"toolgate/internal/rawjson"
)

// A Call is one tool call. It is written from ID, Name and Arguments, with any
// other keys taken from Raw.
type Call struct {
	ID        string
	Name      string
	Arguments string // as the model wrote them, so perhaps not JSON; "{}" if it wrote none
	Raw       []byte // may be nil
}

func readCall(raw rawjson.Value) Call {
	call := Call{ID: raw.Get("id").Text(), Name: toolName(raw), Raw: raw}
	if call.IsCustom() {
		call.Arguments = raw.Get("custom", "input").Text()
		return call
	}
	switch arguments := raw.Get("function", "arguments"); {
	case arguments.Empty():
		call.Arguments = "{}"
	case arguments.Kind() == rawjson.String:
		call.Arguments = arguments.Text()
	default:
		call.Arguments = string(arguments)
	}
	return call
}

// IsCustom reports whether the call is to one of OpenAI's custom tools, whose input is free text.
func (c Call) IsCustom() bool {
	raw := rawjson.Value(c.Raw)
	return raw.Get("custom").Kind() == rawjson.Map && raw.Get("function", "name").Empty()
}

// replayable replaces arguments that would make an upstream refuse the whole history.
func (c Call) replayable() Call {
	if arguments, _ := rawjson.Parse([]byte(c.Arguments)); arguments.Kind() != rawjson.Map && !c.IsCustom() {
		c.Arguments = "{}"
	}
	return c
}

func (c Call) object() rawjson.Object {
	kind, input := "function", "arguments"
	if c.IsCustom() {
		kind, input = "custom", "input"
	}
	call := rawjson.Value(c.Raw).Object()
	target := call.Get(kind).Object()
	target.Set("name", rawjson.Quote(c.Name))
	target.Set(input, rawjson.Quote(c.Arguments))
	call.Delete("index")
	call.Set("id", rawjson.Quote(c.ID))
	call.Set("type", rawjson.Quote(kind))
	call.Set(kind, target.Value())
	return call
}

// NewCall returns a call with a new id, to a function or to a custom tool.
func NewCall(name, arguments string, custom bool) Call {
	call := Call{ID: newCallID(), Name: name, Arguments: arguments}
	if custom {
		call.Raw = []byte(`{"custom":{}}`)
	}
	call.Raw = call.object().Value()
	return call
}

// newCallID returns nine letters and digits, the only form that Mistral accepts.
func newCallID() string { return rand.Text()[:9] }
