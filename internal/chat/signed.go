package chat

import "toolgate/internal/rawjson"

// signedFields are where vendors keep signed reasoning in a message or a call.
var signedFields = []string{"reasoning_details", "extra_content", "thinking_blocks", "provider_specific_fields"}

// Signatures returns the signatures and encrypted reasoning in an assistant's message.
// One that was streamed from several rounds may have those of several vendors.
func (m Message) Signatures() (found []rawjson.Value) {
	if m.Role != "assistant" {
		return nil
	}
	if m.native != nil {
		for _, item := range m.native.Items {
			found = appendSignatures(found, item, 0)
		}
	}
	return appendSignatures(found, m.Raw, 0)
}

func appendSignatures(found []rawjson.Value, v rawjson.Value, depth int) []rawjson.Value {
	if kind := v.Kind(); depth > maxJoinDepth || kind != rawjson.Map && kind != rawjson.List {
		return found
	}
	for name, value := range v.Members() {
		switch string(name) {
		case "input": // a call's arguments may have any names
		case "signature", "thought_signature", "encrypted_content", "data":
			if string(value) == `""` { // as from llama.cpp. Claude refuses such thinking too, so its words stand in.
				value = v.Get("thinking")
			}
			if len(value.Escaped()) > 0 {
				found = append(found, value)
			}
		default:
			found = appendSignatures(found, value, depth+1)
		}
	}
	for item := range v.Items() {
		found = appendSignatures(found, item, depth+1)
	}
	return found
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
		fields.Set("tool_calls", fields.Get("tool_calls").WithEach(func(raw rawjson.Value) rawjson.Value {
			call := raw.Object()
			call.Delete(names...)
			return call.Value()
		}))
	}
	return m.edited(fields.Value())
}
