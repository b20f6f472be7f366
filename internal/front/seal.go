package front

import (
	"bytes"
	"encoding/base64"
	"slices"

	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
)

// sealMark begins what the proxy leaves with a client, in a member that clients
// send back untouched, such as encrypted reasoning. It is only encoded, so it
// holds nothing secret, and is trusted no more than the rest of a request.
const sealMark = "toolgate."

// Seal returns a string that holds v.
func Seal(v rawjson.Value) rawjson.Value {
	return rawjson.Quote(sealMark + base64.RawURLEncoding.EncodeToString(v))
}

// IsSealed tells such a string from a vendor's.
func IsSealed(v rawjson.Value) bool { return bytes.HasPrefix(v.Escaped(), []byte(sealMark)) }

// Unseal returns nil for what Seal did not make.
func Unseal(v rawjson.Value) rawjson.Value {
	decoded, err := base64.RawURLEncoding.AppendDecode(nil, bytes.TrimPrefix(v.Escaped(), []byte(sealMark)))
	if err != nil {
		return nil
	}
	value, _ := rawjson.Parse(decoded)
	return value
}

// Signatures returns the object of what a chat upstream wants back with a reply's calls. It may be empty.
func Signatures(reply chat.Message, calls []chat.Call) rawjson.Value {
	var ofCalls rawjson.Object
	for _, call := range calls {
		ofCalls.Set(call.ID, signedMembers(call.Raw).Value().Or(nil))
	}
	return rawjson.Build("message", signedMembers(reply.Raw).Value().Or(nil), "calls", ofCalls.Value().Or(nil))
}

// WithSignatures is the reverse. A client could have written them, so they can set no other fields.
func WithSignatures(m chat.Message, signatures rawjson.Value) chat.Message {
	for _, field := range signedMembers(signatures.Get("message")) {
		m = m.With(field.Name, field.Value)
	}
	calls := m.Calls()
	for i, call := range calls {
		calls[i].Raw = append(rawjson.Value(call.Raw).Object(), signedMembers(signatures.Get("calls", call.ID))...).Value()
	}
	return m.WithCalls(calls)
}

// signedFields are where OpenRouter, Gemini and LiteLLM keep signed reasoning.
var signedFields = []string{"reasoning_details", "extra_content", "thinking_blocks"}

func signedMembers(v rawjson.Value) rawjson.Object {
	return slices.DeleteFunc(v.Object(), func(m rawjson.Member) bool { return m.Value.Empty() || !slices.Contains(signedFields, m.Name) })
}
