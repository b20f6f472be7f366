package responses

import (
	"bytes"
	"slices"

	"toolgate/internal/chat"
	"toolgate/internal/chat/item"
	"toolgate/internal/rawjson"
)

// A decoder reads the API's events, or its one response.
type decoder struct {
	assembler *chat.Assembler
	client    chat.API

	items    []rawjson.Value // that are done
	envelope rawjson.Value
	// Whether any text and any reasoning of the items that are not done has come as deltas.
	streamedText, streamedReasoning bool
}

func (d *decoder) Add(event rawjson.Value) error {
	delta := d.assembler.NewDelta()
	if d.client == chat.Responses {
		delta.Event = chat.Verbatim{API: chat.Responses, JSON: event}
	}
	switch string(event.Get("type").Escaped()) {
	case "response.output_text.delta":
		delta.Content, d.streamedText = event.Get("delta").Text(), true
	case "response.refusal.delta":
		delta.Refusal, d.streamedText = event.Get("delta").Text(), true
	case "response.reasoning_summary_text.delta", "response.reasoning_text.delta", "response.reasoning.delta":
		delta.Reasoning, d.streamedReasoning = event.Get("delta").Text(), true
	case "response.output_item.done":
		return d.addItem(event.Get("item"), delta)
	case "response.created":
		d.begin(event.Get("response").Object())
	case "response.completed", "response.incomplete", "response.failed":
		return d.finish(event.Get("response").Object())
	case "":
		return d.finish(event.Object())
	case "error":
		return &chat.ReportedError{Body: bytes.Clone(event)}
	}
	return d.assembler.AddDelta(delta)
}

func (d *decoder) begin(response rawjson.Object) {
	d.assembler.Begin(response.Get("id"), response.Get("model"), response.Get("created_at"))
}

// addItem takes in a finished item, and adds to delta what of it was not streamed.
func (d *decoder) addItem(raw rawjson.Value, delta *chat.Delta) error {
	if raw.Kind() != rawjson.Map {
		return nil
	}
	d.items = append(d.items, bytes.Clone(raw))
	err := d.assembler.Keep(len(raw))
	if err != nil {
		return err
	}
	it := raw.Object()
	switch call, isCall := item.ReadCall(it); {
	case isCall && item.Type(it) == item.CustomCall && d.client == chat.Completions:
		err = d.assembler.AddCall(rawjson.Build("id", call.ID, "custom", rawjson.Build("name", call.Name, "input", it.Get("input"))))
	case isCall:
		err = d.assembler.AddCall(call.Function())
	case item.Type(it) == item.Message:
		if !d.streamedText {
			delta.Content, delta.Refusal = item.Text(it), item.Join(it.Get("content"), "refusal")
		}
		d.streamedText = false
	case item.Type(it) == item.Reasoning:
		if !d.streamedReasoning {
			delta.Reasoning = item.Join(it.Get("summary").Or(it.Get("content")), "text")
		}
		d.streamedReasoning = false
	}
	if err != nil {
		return err
	}
	return d.assembler.AddDelta(delta)
}

// finish takes from the whole response what no event has brought.
func (d *decoder) finish(response rawjson.Object) error {
	d.begin(response)
	d.assembler.AddUsage(d.usage(response.Get("usage")))
	d.assembler.SetField("service_tier", response.Get("service_tier"))
	status, output := response.Get("status").Text(), response.Get("output")
	if !response.Get("error").Empty() || status == "failed" {
		return &chat.ReportedError{Body: rawjson.Build("error", response.Get("error"))}
	}
	if output == nil && d.items == nil && !d.streamedText {
		return nil // it is no response
	}
	items := slices.Collect(output.Items())
	for _, raw := range items[min(len(d.items), len(items)):] {
		if err := d.addItem(raw, d.assembler.NewDelta()); err != nil {
			return err
		}
	}
	switch {
	case status != "incomplete":
		d.assembler.Finish("stop")
	case response.Get("incomplete_details").Get("reason").Text() == "content_filter":
		d.assembler.Finish("content_filter")
	default:
		d.assembler.Finish("length")
	}
	if d.client == chat.Responses {
		response.Delete("output", "tools", "instructions", "usage")
		d.envelope = response.Value()
	}
	return nil
}

// usage gives any other client the names that chat has for it.
func (d *decoder) usage(usage rawjson.Value) rawjson.Value {
	if d.client == chat.Responses {
		return usage
	}
	fields := usage.Object()
	for i, field := range fields {
		if name, renamed := chatUsage[field.Name]; renamed {
			fields[i].Name = name
		}
	}
	return fields.Value()
}

var chatUsage = map[string]string{
	"input_tokens": "prompt_tokens", "input_tokens_details": "prompt_tokens_details",
	"output_tokens": "completion_tokens", "output_tokens_details": "completion_tokens_details",
}

func (d *decoder) Reply() *chat.Reply {
	reply := d.assembler.Reply()
	if d.items != nil {
		reply.Message = reply.Message.WithNative(chat.Responses, d.items...)
	}
	reply.Envelope = chat.Verbatim{API: chat.Responses, JSON: d.envelope}
	return reply
}
