package responses

import (
	"bytes"
	"encoding/base64"
	"slices"

	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
)

// sealMark begins an encrypted_content that the proxy has made. That is the one
// member that every client sends back untouched. The proxy's is only encoded, so
// it holds nothing secret, and is trusted no more than the rest of a request.
const sealMark = "toolgate."

func seal(v rawjson.Value) rawjson.Value {
	return rawjson.Quote(sealMark + base64.RawURLEncoding.EncodeToString(v))
}

func isSealed(v rawjson.Value) bool { return bytes.HasPrefix(v.Escaped(), []byte(sealMark)) }

// unseal returns nil for what seal did not make.
func unseal(v rawjson.Value) rawjson.Value {
	encoded, _ := bytes.CutPrefix(v.Escaped(), []byte(sealMark))
	decoded, err := base64.RawURLEncoding.AppendDecode(nil, encoded)
	if err != nil {
		return nil
	}
	value, _ := rawjson.Parse(decoded)
	return value
}

// signedFields are where chat upstreams put what they want back with their calls.
var signedFields = []string{"reasoning_details", "extra_content", "thinking_blocks"}

func signedMembers(v rawjson.Value) rawjson.Object {
	return slices.DeleteFunc(v.Object(), func(m rawjson.Member) bool { return m.Value.Empty() || !slices.Contains(signedFields, m.Name) })
}

func thinkingBlocks(blocks []rawjson.Value) []rawjson.Value {
	return slices.DeleteFunc(slices.Clone(blocks), func(block rawjson.Value) bool {
		kind := block.Get("type").Text()
		return kind != "thinking" && kind != "redacted_thinking" || findVendorData(block) != ""
	})
}

// signaturesOf seals what a model of another API must get back beside the
// results of its calls, or returns nil if there is nothing.
func signaturesOf(m chat.Message, model string) rawjson.Value {
	var calls rawjson.Object
	for _, call := range m.Calls() {
		calls.Set(call.ID, signedMembers(call.Raw).Value().Or(nil))
	}
	signatures := rawjson.Build("message", signedMembers(m.Raw).Value().Or(nil), "calls", calls.Value().Or(nil),
		"blocks", rawjson.Array(thinkingBlocks(m.Native(chat.Messages).Items)...).Or(nil))
	if signatures.Empty() {
		return nil
	}
	return seal(signatures.With("model", rawjson.Quote(model)))
}

// withSignatures is the reverse, for the model that made them and no other.
func withSignatures(m chat.Message, sealed rawjson.Value, model string) chat.Message {
	if sealed == nil {
		return m
	}
	signatures := unseal(sealed)
	if signatures.Get("model").Text() != model {
		return m
	}
	for _, field := range signedMembers(signatures.Get("message")) {
		m = m.With(field.Name, field.Value)
	}
	calls := m.Calls()
	for i, call := range calls {
		calls[i].Raw = append(rawjson.Value(call.Raw).Object(), signedMembers(signatures.Get("calls", call.ID))...).Value()
	}
	if blocks := thinkingBlocks(slices.Collect(signatures.Get("blocks").Items())); len(blocks) > 0 {
		m = m.WithNative(chat.Messages, blocks...)
	}
	return m.WithCalls(calls) // which also marks the blocks as only a part of the message
}
