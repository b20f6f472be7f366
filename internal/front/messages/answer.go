package messages

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"

	"toolgate/internal/chat"
	"toolgate/internal/front"
	"toolgate/internal/rawjson"
	"toolgate/internal/run"
)

// ownSignature is that of thinking from a model that signs none in this API's way.
const ownSignature = "toolgate"

// ids makes ids from a run's, so that a repeat of its request is given the same ones.
type ids struct {
	run  string
	made int
}

func (i *ids) mint(prefix string) string {
	i.made++
	sum := sha256.Sum256([]byte(i.run + prefix + strconv.Itoa(i.made)))
	return prefix + hex.EncodeToString(sum[:12])
}

// envelope returns a message of the proxy's, without content and usage.
func envelope(id, model string) rawjson.Object {
	return append(make(rawjson.Object, 0, 10), rawjson.Object{ // with room for the rest
		{Name: "id", Value: rawjson.Quote(id)}, {Name: "type", Value: rawjson.Quote("message")},
		{Name: "role", Value: rawjson.Quote("assistant")}, {Name: "model", Value: rawjson.Quote(model)},
		{Name: "stop_reason", Value: rawjson.Null}, {Name: "stop_sequence", Value: rawjson.Null},
	}...)
}

// An answer is how a run ended, with the last reply as far as that was in this API.
type answer struct {
	run.Ended
	reply  *chat.Reply // never nil
	native rawjson.Object
	blocks []rawjson.Value
}

func newAnswer(end *run.Ended) answer {
	a := answer{Ended: *end, reply: cmp.Or(end.Answer.Reply, &chat.Reply{})}
	a.native, a.blocks = a.reply.Envelope.Of(chat.Messages).Object(), a.reply.Message.Native(chat.Messages).Items
	return a
}

// fields returns the message without its content.
func (a answer) fields(id, model string) rawjson.Object {
	message := envelope(id, model)
	for _, field := range a.native {
		message.Set(field.Name, field.Value)
	}
	if reason := rawjson.Quote(a.stopReason()); string(reason) != string(message.Get("stop_reason")) {
		message.Set("stop_reason", reason)
		message.Set("stop_sequence", rawjson.Null)
		message.Delete("stop_details")
	}
	var reported rawjson.Value
	if a.native != nil {
		reported = a.Answer.Usage.Reported()
	}
	message.Set("usage", usage(a.Answer.Usage, reported))
	message.Set("toolgate", a.Report.JSON())
	return message
}

func (a answer) stopReason() string {
	switch native := a.native.Get("stop_reason").Text(); {
	case a.Answer.Refusal != "":
		return "refusal"
	case a.Stop != nil:
		return "end_turn"
	case native != "" && native != "tool_use" && native != "end_turn":
		return native
	case a.reply.Truncated():
		return "max_tokens"
	case len(a.Answer.Calls) > 0:
		return "tool_use"
	case a.reply.Filtered():
		return "refusal"
	}
	return "end_turn"
}

// usage counts the cache beside the input, as this API does. The rest of what an upstream reported stays.
func usage(u chat.Usage, reported rawjson.Value) rawjson.Value {
	fields := reported.Object()
	fields.Set("input_tokens", rawjson.Int(u.Input-u.CachedInput-u.CacheWrite))
	fields.Set("cache_creation_input_tokens", rawjson.Int(u.CacheWrite))
	fields.Set("cache_read_input_tokens", rawjson.Int(u.CachedInput))
	fields.Set("output_tokens", rawjson.Int(u.Output))
	if u.Reasoning > 0 {
		fields.Set("output_tokens_details", fields.Get("output_tokens_details").With("thinking_tokens", rawjson.Int(u.Reasoning)))
	}
	return fields.Value()
}

// content returns the blocks of an answer that was not streamed.
func (a answer) content(thinks bool) (blocks []rawjson.Value) {
	text := a.Answer.Text
	rest, whole := strings.CutPrefix(text, a.reply.Text)
	for _, block := range a.blocks {
		if kind := block.Get("type").Text(); kind != "tool_use" && (kind != "text" || whole) {
			blocks = append(blocks, block)
		}
	}
	if a.blocks != nil && whole {
		text = rest
	}
	if thinks && a.blocks == nil {
		if reasoning := a.reply.Message.Reasoning(); reasoning != "" {
			blocks = append(blocks, ownBlock("thinking", reasoning).With("signature", rawjson.Quote(ownSignature)))
		}
	}
	if said := text + a.Answer.Refusal; said != "" {
		blocks = append(blocks, ownBlock("text", said))
	}
	return append(blocks, a.calls()...)
}

func ownBlock(kind, text string) rawjson.Value {
	if kind == "thinking" {
		return rawjson.Build("type", kind, kind, text, "signature", "")
	}
	return rawjson.Build("type", kind, kind, text)
}

// calls returns the blocks of the client's own calls, after what must come back with them.
func (a answer) calls() (blocks []rawjson.Value) {
	if len(a.Answer.Calls) == 0 {
		return nil
	}
	if signatures := front.Signatures(a.reply.Message, a.Answer.Calls); !signatures.Empty() {
		blocks = append(blocks, rawjson.Build("type", "redacted_thinking", "data", front.Seal(signatures)))
	}
	for _, call := range a.Answer.Calls {
		block := rawjson.Build("type", "tool_use", "id", call.ID, "name", call.Name, "input", chat.AsObject(call.Arguments))
		if i := slices.IndexFunc(a.blocks, func(b rawjson.Value) bool { return b.Get("id").Text() == call.ID }); i >= 0 {
			block = a.blocks[i]
		}
		blocks = append(blocks, block)
	}
	return blocks
}
