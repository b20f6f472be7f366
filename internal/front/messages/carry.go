package messages

import (
	"encoding/base64"
	"strings"

	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
)

const (
	// ownSignature is that of thinking from a model that signs none in this API's way.
	ownSignature = "toolgate"
	carryPrefix  = "toolgate."

	// Where chat upstreams keep signed reasoning that they want back with a call.
	messageField = "reasoning_details" // OpenRouter
	callField    = "extra_content"     // Gemini
)

// A carry is what a chat upstream wants back with the client's calls. It travels
// as redacted thinking, which clients return untouched. The client could write
// one itself, so it can set only those two fields.
type carry struct{ json rawjson.Value }

// carryBlock returns nil if the reply has nothing to carry.
func carryBlock(reply chat.Message, calls []chat.Call) rawjson.Value {
	var ofCalls rawjson.Object
	for _, call := range calls {
		ofCalls.Set(call.ID, rawjson.Value(call.Raw).Get(callField).Or(nil))
	}
	carried := rawjson.Build("message", reply.Field(messageField).Or(nil), "calls", ofCalls.Value().Or(nil))
	if carried.Empty() {
		return nil
	}
	return rawjson.Build("type", "redacted_thinking", "data", carryPrefix+base64.StdEncoding.EncodeToString(carried))
}

// read reports whether a block's data is a carry.
func (c *carry) read(data rawjson.Value) bool {
	encoded, ours := strings.CutPrefix(data.Text(), carryPrefix)
	if ours {
		decoded, _ := base64.StdEncoding.DecodeString(encoded)
		c.json, _ = rawjson.Parse(decoded)
	}
	return ours
}

func (c *carry) ofMessage() rawjson.Value { return c.json.Get("message") }

func (c *carry) ofCall(id rawjson.Value) rawjson.Value { return c.json.Get("calls", id.Text()) }
