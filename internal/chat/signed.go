package chat

import (
	"slices"

	"toolgate/internal/rawjson"
)

// signedFields are where vendors keep signed reasoning in a message or a call.
var signedFields = []string{"reasoning_details", "extra_content", "thinking_blocks", "provider_specific_fields"}

// Signature returns the first signature or encrypted reasoning in an assistant's message, or nil.
func (m Message) Signature() rawjson.Value {
	if m.Role != "assistant" {
		return nil
	}
	holders := []rawjson.Value{m.Raw}
	if m.native != nil {
		holders = slices.Concat(m.native.Items, holders)
	}
	for _, holder := range holders {
		if found := findSignature(holder, 0); found != nil {
			return found
		}
	}
	return nil
}

func findSignature(v rawjson.Value, depth int) rawjson.Value {
	if depth > maxJoinDepth {
		return nil
	}
	for name, value := range v.Members() {
		switch string(name) {
		case "input": // a call's arguments may have any names
		case "signature", "thought_signature", "encrypted_content", "data":
			if len(value.Escaped()) > 0 {
				return value
			}
		default:
			if found := findSignature(value, depth+1); found != nil {
				return found
			}
		}
	}
	for item := range v.Items() {
		if found := findSignature(item, depth+1); found != nil {
			return found
		}
	}
	return nil
}

// Unsigned returns an assistant's message without what only its own vendor can read.
func (m Message) Unsigned() Message {
	m = m.WithoutFields(signedFields...).WithoutNative()
	if m.Parts() != nil {
		m = m.WithText(m.Text())
	}
	return m
}

// WithoutFields returns the message without the named fields, in itself and in its calls.
func (m Message) WithoutFields(names ...string) Message {
	fields := rawjson.Value(m.Raw).Object()
	fields.Delete(names...)
	if m.HasCalls() {
		var calls []rawjson.Value
		for raw := range fields.Get("tool_calls").Items() {
			call := raw.Object()
			call.Delete(names...)
			calls = append(calls, call.Value())
		}
		fields.Set("tool_calls", rawjson.Array(calls...))
	}
	return m.edited(fields.Value())
}
