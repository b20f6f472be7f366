package e2e

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// A question is a first request, in no protocol's words.
type question struct {
	text    string
	picture string // a PNG in base64
	weather bool   // the client has a tool of that name
	think   bool
	schema  object // of the answer
}

// heard is an answer, in no protocol's words.
type heard struct {
	text, reasoning string
	callID, call    string // of the one call for the client: its id; its name and arguments
	echo            []any  // what the client adds to its history
}

// A speaker is a plain client of one protocol, which sends its whole history each time.
type speaker struct {
	name, path string
	history    string // the field that holds it
	ask        func(question) object
	hear       func(t *testing.T, r response) heard
	result     func(callID, text string) object
}

var weatherSchema = object{"type": "object", "properties": object{"city": object{"type": "string"}}, "required": []string{"city"}}

var speakers = []speaker{
	{
		name: "chat", path: chatPath, history: "messages",
		ask: func(q question) object {
			body := object{"messages": []any{user(q.text)}}
			if q.picture != "" {
				body["messages"] = []any{user([]object{{"type": "text", "text": q.text}, {"type": "image_url", "image_url": object{"url": "data:image/png;base64," + q.picture}}})}
			}
			setIf(q.weather, body, "tools", []object{{"type": "function", "function": object{"name": "weather", "parameters": weatherSchema}}})
			setIf(q.think, body, "reasoning_effort", "high")
			setIf(q.schema != nil, body, "response_format", object{"type": "json_schema", "json_schema": object{"name": "answer", "schema": q.schema}})
			return body
		},
		hear: func(t *testing.T, r response) heard {
			seen := gjson.Parse(answerSeen(t, r))
			h, message := heard{text: seen.Get("content").Str, reasoning: seen.Get("reasoning").Str}, assistant(seen.Get("content").Str)
			if call := seen.Get("calls.0"); call.Exists() {
				h.callID, h.call = call.Get("id").Str, callOf(call.Get("function.name").Str, call.Get("function.arguments").Str)
				message["tool_calls"] = []object{{"id": h.callID, "type": "function", "function": call.Get("function").Value()}}
			}
			h.echo = []any{message}
			return h
		},
		result: func(id, text string) object { return object{"role": "tool", "tool_call_id": id, "content": text} },
	},
	{
		name: "responses", path: "/v1/responses", history: "input",
		ask: func(q question) object {
			body := object{"input": []any{user(q.text)}, "store": false, "include": []string{"reasoning.encrypted_content"}}
			if q.picture != "" {
				body["input"] = []any{user([]object{{"type": "input_text", "text": q.text}, {"type": "input_image", "image_url": "data:image/png;base64," + q.picture}})}
			}
			setIf(q.weather, body, "tools", []object{{"type": "function", "name": "weather", "parameters": weatherSchema, "strict": false}})
			setIf(q.think, body, "reasoning", object{"effort": "high", "summary": "auto"})
			setIf(q.schema != nil, body, "text", object{"format": object{"type": "json_schema", "name": "answer", "schema": q.schema}})
			return body
		},
		hear: func(t *testing.T, r response) (h heard) {
			output, streamed := r.Get("output"), ""
			for _, event := range dataOf(r) {
				if event.Get("type").Str == "response.output_text.delta" {
					streamed += event.Get("delta").Str
				}
				output = event.Get("response.output") // the last event's counts
			}
			for _, item := range output.Array() {
				switch h.echo = append(h.echo, item.Value()); item.Get("type").Str {
				case "message":
					h.text += item.Get("content.0.text").Str
				case "reasoning":
					h.reasoning += cmp.Or(item.Get("summary.0.text").Str, item.Get("content.0.text").Str)
				case "function_call":
					h.callID, h.call = item.Get("call_id").Str, callOf(item.Get("name").Str, item.Get("arguments").Str)
				}
			}
			if dataOf(r) != nil {
				wantEqual(t, "the streamed text", streamed, h.text)
			}
			return h
		},
		result: func(id, text string) object {
			return object{"type": "function_call_output", "call_id": id, "output": text}
		},
	},
	{
		name: "messages", path: "/v1/messages", history: "messages",
		ask: func(q question) object {
			body := object{"messages": []any{user(q.text)}, "max_tokens": 4000}
			if q.picture != "" {
				body["messages"] = []any{user([]object{{"type": "text", "text": q.text}, {"type": "image", "source": object{"type": "base64", "media_type": "image/png", "data": q.picture}}})}
			}
			setIf(q.weather, body, "tools", []object{{"name": "weather", "input_schema": weatherSchema}})
			setIf(q.think, body, "thinking", object{"type": "adaptive"})
			setIf(q.schema != nil, body, "output_config", object{"format": object{"type": "json_schema", "schema": q.schema}})
			return body
		},
		hear: func(_ *testing.T, r response) (h heard) {
			content := r.Get("content")
			if events := dataOf(r); events != nil {
				content = gjson.Parse(asJSON(assembleBlocks(events)))
			}
			for _, block := range content.Array() {
				h.text, h.reasoning = h.text+block.Get("text").Str, h.reasoning+block.Get("thinking").Str
				if block.Get("type").Str == "tool_use" {
					h.callID, h.call = block.Get("id").Str, callOf(block.Get("name").Str, block.Get("input").Raw)
				}
			}
			h.echo = []any{assistant(content.Value())}
			return h
		},
		result: func(id, text string) object {
			return user([]object{{"type": "tool_result", "tool_use_id": id, "content": text}})
		},
	},
}

func setIf(wanted bool, body object, field string, value any) {
	if wanted {
		body[field] = value
	}
}

func callOf(name, arguments string) string { return name + " " + gjson.Get(arguments, "@ugly").Raw }

// after returns a request that goes on from an answer.
func (s speaker) after(body object, h heard, next object) object {
	return with(body, s.history, slices.Concat(body[s.history].([]any), h.echo, []any{next}))
}

// dataOf returns a stream's events, or nil if the response is no stream.
func dataOf(r response) (events []gjson.Result) {
	for line := range strings.Lines(r.Body) {
		if data, ok := strings.CutPrefix(line, "data: "); ok {
			events = append(events, gjson.Parse(data))
		}
	}
	return events
}

func assembleBlocks(events []gjson.Result) (blocks []object) {
	input := ""
	for _, event := range events {
		switch delta, at := event.Get("delta"), event.Get("index").Int(); event.Get("type").Str {
		case "content_block_start":
			blocks, input = append(blocks, event.Get("content_block").Value().(object)), ""
		case "content_block_delta":
			for _, field := range []string{"text", "thinking", "signature"} {
				if before, _ := blocks[at][field].(string); delta.Get(field).Exists() {
					blocks[at][field] = before + delta.Get(field).Str
				}
			}
			if input += delta.Get("partial_json").Str; input != "" {
				blocks[at]["input"] = json.RawMessage(input)
			}
		}
	}
	return blocks
}
