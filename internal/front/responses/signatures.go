package responses

import (
	"slices"

	"toolgate/internal/chat"
	"toolgate/internal/front"
	"toolgate/internal/rawjson"
)

func thinkingBlocks(blocks []rawjson.Value) []rawjson.Value {
	return slices.DeleteFunc(slices.Clone(blocks), func(block rawjson.Value) bool {
		kind := block.Get("type").Text()
		return kind != "thinking" && kind != "redacted_thinking" || findVendorData(block) != ""
	})
}

// signaturesOf seals what a model of another API must get back beside the
// results of its calls, or returns nil if there is nothing.
func signaturesOf(m chat.Message, model string) rawjson.Value {
	signatures := front.Signatures(m, m.Calls()).With("blocks", rawjson.Array(thinkingBlocks(m.Native(chat.Messages).Items)...).Or(nil))
	if signatures.Empty() {
		return nil
	}
	return front.Seal(signatures.With("model", rawjson.Quote(model)))
}

// withSignatures is the reverse, for the model that made them and no other.
func withSignatures(m chat.Message, signatures rawjson.Value, model string) chat.Message {
	if signatures == nil || signatures.Get("model").Text() != model {
		return m
	}
	if blocks := thinkingBlocks(slices.Collect(signatures.Get("blocks").Items())); len(blocks) > 0 {
		m = m.WithNative(chat.Messages, blocks...)
	}
	return front.WithSignatures(m, signatures) // that edit marks the blocks as only a part of the message
}
