package responses

import (
	"bytes"

	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
)

// A decoder turns the Responses API's events, or its one response, into chunks for an Assembler.
type decoder struct {
	assembler *chat.Assembler

	items    int  // how many of the output's items are done
	streamed bool // the text of the current item has come as deltas
	native   []rawjson.Value
}

// deltaFields maps the events that stream text to the field of a chat delta.
var deltaFields = map[string]string{
	"response.output_text.delta": "content", "response.refusal.delta": "refusal",
	"response.reasoning_summary_text.delta": "reasoning_content", "response.reasoning_text.delta": "reasoning_content",
}

func (r *decoder) Add(event rawjson.Value) error {
	switch kind := event.Get("type").Text(); kind {
	case "response.created":
		return r.begin(event.Get("response"))
	case "response.output_item.done":
		return r.addItem(event.Get("item"))
	case "response.completed", "response.incomplete", "response.failed":
		return r.finish(event.Get("response"))
	case "error":
		return &chat.ReportedError{Body: bytes.Clone(event)}
	case "":
		return r.finish(event)
	default:
		if field := deltaFields[kind]; field != "" {
			r.streamed = true
			return r.addDelta(field, event.Get("delta"))
		}
		return nil
	}
}

func (r *decoder) begin(response rawjson.Value) error {
	return r.assembler.Add(rawjson.Build("id", response.Get("id"), "model", response.Get("model"), "created", response.Get("created_at")))
}

func (r *decoder) addDelta(field string, value rawjson.Value) error {
	return r.assembler.Add(rawjson.Build("choices", rawjson.Array(rawjson.Build("delta", rawjson.Build(field, value)))))
}

func (r *decoder) addItem(item rawjson.Value) error {
	streamed := r.streamed
	r.items, r.streamed = r.items+1, false
	r.native = append(r.native, bytes.Clone(item))
	if err := r.assembler.Keep(len(item)); err != nil {
		return err
	}
	switch item.Get("type").Text() {
	case "function_call":
		return r.addCall(item, "function", "arguments")
	case "custom_tool_call":
		return r.addCall(item, "custom", "input")
	case "message":
		return r.addParts(item.Get("content"), "content", streamed)
	case "reasoning":
		return r.addParts(item.Get("summary").Or(item.Get("content")), "reasoning_content", streamed)
	}
	return nil
}

func (r *decoder) addCall(item rawjson.Value, kind, input string) error {
	return r.addDelta("tool_calls", rawjson.Array(rawjson.Build(
		"index", rawjson.Int(r.items), "id", item.Get("call_id"), kind, rawjson.Build("name", item.Get("name"), input, item.Get(input)))))
}

func (r *decoder) addParts(parts rawjson.Value, field string, streamed bool) error {
	if streamed {
		return nil
	}
	for part := range parts.Items() {
		name, text := field, part.Get("text")
		if refusal := part.Get("refusal"); !refusal.Empty() {
			name, text = "refusal", refusal
		}
		if err := r.addDelta(name, text); err != nil {
			return err
		}
	}
	return nil
}

// finish takes from the whole response what no event has brought.
func (r *decoder) finish(response rawjson.Value) error {
	if err := r.begin(response); err != nil {
		return err
	}
	if err := r.assembler.Add(rawjson.Build("usage", chatUsage(response.Get("usage")), "service_tier", response.Get("service_tier"))); err != nil {
		return err
	}
	if !response.Get("error").Empty() || response.Get("status").Text() == "failed" {
		return &chat.ReportedError{Body: rawjson.Build("error", response.Get("error"))}
	}
	if response.Get("output") == nil && r.items == 0 && !r.streamed {
		return nil
	}
	position := 0
	for item := range response.Get("output").Items() {
		if position++; position > r.items {
			if err := r.addItem(item); err != nil {
				return err
			}
		}
	}
	reason := "stop"
	if response.Get("status").Text() == "incomplete" {
		if reason = "length"; response.Get("incomplete_details", "reason").Text() == "content_filter" {
			reason = "content_filter"
		}
	}
	return r.assembler.Add(rawjson.Build("choices", rawjson.Array(rawjson.Build("finish_reason", reason))))
}

func chatUsage(usage rawjson.Value) rawjson.Value {
	return rawjson.Build("prompt_tokens", usage.Get("input_tokens"), "completion_tokens", usage.Get("output_tokens"), "total_tokens", usage.Get("total_tokens"),
		"prompt_tokens_details", usage.Get("input_tokens_details"), "completion_tokens_details", usage.Get("output_tokens_details"), "cost", usage.Get("cost"))
}

func (r *decoder) Reply() *chat.Reply {
	reply := r.assembler.Reply()
	reply.Message = reply.Message.WithNative(chat.Responses, r.native...)
	return reply
}
