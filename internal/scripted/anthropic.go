package scripted

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
)

// Anthropic serves a Script in Anthropic's Messages API. It refuses what
// Anthropic refuses, signs its thinking, and keeps a prompt cache by Anthropic's
// rules. A model whose name has "4-5" or "5-6" also has that generation's limits.
type Anthropic struct {
	// Refused, if set, is told why a request broke a rule.
	Refused func(reason string)

	script Script
	cache  promptCache
}

// NewAnthropic returns a server with an empty cache. The script reads each
// request as chat completions, and finds the real bytes in Request.Wire.
func NewAnthropic(script Script) *Anthropic { return &Anthropic{script: script} }

// ServeHTTP serves the model list, messages and their token counts, under any path prefix.
func (a *Anthropic) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Request-Id", "req_"+rand.Text())
	counting := strings.HasSuffix(r.URL.Path, "/messages/count_tokens")
	switch {
	case r.Header.Get("Anthropic-Version") == "":
		refuseAsAnthropic(w, http.StatusBadRequest, "anthropic-version: header is required")
	case strings.HasSuffix(r.URL.Path, "/models"):
		model := object{"type": "model", "id": Model, "display_name": "Scripted", "created_at": "2026-01-01T00:00:00Z", "lifecycle": "active"}
		writeJSON(w, object{"data": []object{model}, "has_more": false, "first_id": Model, "last_id": Model})
	case counting || strings.HasSuffix(r.URL.Path, "/messages"):
		a.answer(w, r, counting)
	default:
		refuseAsAnthropic(w, http.StatusNotFound, "Not found")
	}
}

func refuseAsAnthropic(w http.ResponseWriter, status int, message string) {
	kinds := map[int]string{400: "invalid_request_error", 401: "authentication_error", 404: "not_found_error", 429: "rate_limit_error", 529: "overloaded_error"}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	writeJSON(w, object{"type": "error", "error": object{"type": cmp.Or(kinds[status], "api_error"), "message": message}})
}

func (a *Anthropic) answer(w http.ResponseWriter, r *http.Request, counting bool) {
	wire, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	p := readPrompt(wire, r.Header)
	if err := p.check(counting); err != nil {
		if a.Refused != nil {
			a.Refused(err.Error())
		}
		refuseAsAnthropic(w, http.StatusBadRequest, err.Error())
		return
	}
	if counting {
		writeJSON(w, object{"input_tokens": p.tokens()})
		return
	}
	reply := a.script(r.Context(), &Request{Header: r.Header, Body: p.asChat(), Wire: wire})
	if reply.Status != 0 {
		refuseAsAnthropic(w, reply.Status, cmp.Or(gjson.Get(reply.Text, "error.message").Str, reply.Text))
		return
	}
	read, written := a.cache.use(p)
	if reply.Input > 0 {
		read, written = 0, 0
	}
	usage := object{
		"input_tokens": cmp.Or(reply.Input, p.tokens()-read-written), "cache_read_input_tokens": read, "cache_creation_input_tokens": written,
		"output_tokens": cmp.Or(reply.Output, len(fmt.Sprint(reply.Text, reply.Reasoning, reply.Calls))/4+1), "service_tier": "standard",
	}
	message := object{"id": "msg_" + rand.Text(), "type": "message", "role": "assistant", "model": p.Get("model").Str,
		"content": p.blocksOf(reply), "stop_reason": "end_turn", "stop_sequence": nil, "usage": usage}
	if len(reply.Calls) > 0 {
		message["stop_reason"] = "tool_use"
	}
	if p.Get("stream").Bool() {
		streamMessage(w, message, reply.AfterText)
	} else {
		writeJSON(w, message)
	}
}

func (p *prompt) blocksOf(reply Reply) []object {
	blocks := []object{}
	if reply.Reasoning != "" {
		blocks = append(blocks, object{"type": "thinking", "thinking": reply.Reasoning, "signature": sign(reply.Reasoning, p.said)})
	}
	if reply.Text != "" {
		blocks = append(blocks, object{"type": "text", "text": reply.Text})
	}
	for _, call := range reply.Calls {
		blocks = append(blocks, object{"type": "tool_use", "id": "toolu_" + rand.Text(), "name": call.Name, "input": json.RawMessage(cmp.Or(call.Arguments, "{}"))})
	}
	return blocks
}

// streamMessage sends words and arguments in pieces, and the count of the output only at the end.
func streamMessage(w http.ResponseWriter, message object, afterText func() bool) {
	send := func(kind string, event object) { sendEvent(w, kind, merged(event, object{"type": kind})) }
	blocks, stop, usage := message["content"].([]object), message["stop_reason"], message["usage"].(object)
	output := usage["output_tokens"]
	message["content"], message["stop_reason"], usage["output_tokens"] = []object{}, nil, 1
	send("message_start", object{"message": message})
	send("ping", object{})
	for i, block := range blocks {
		deltas := takeDeltas(block)
		send("content_block_start", object{"index": i, "content_block": block})
		for _, delta := range deltas {
			send("content_block_delta", object{"index": i, "delta": delta})
		}
		if block["type"] == "text" && afterText != nil && !afterText() {
			return
		}
		send("content_block_stop", object{"index": i})
	}
	send("message_delta", object{"delta": object{"stop_reason": stop, "stop_sequence": nil}, "usage": object{"output_tokens": output}})
	send("message_stop", object{})
}

// takeDeltas empties a block, and returns the deltas that fill it again.
func takeDeltas(block object) (deltas []object) {
	kind := block["type"].(string)
	if kind == "tool_use" {
		input := string(block["input"].(json.RawMessage))
		block["input"] = object{}
		for piece := range strings.SplitAfterSeq(input, ":") {
			deltas = append(deltas, object{"type": "input_json_delta", "partial_json": piece})
		}
		return deltas
	}
	for word := range strings.SplitAfterSeq(block[kind].(string), " ") {
		deltas = append(deltas, object{"type": kind + "_delta", kind: word})
	}
	block[kind] = ""
	if kind == "thinking" {
		deltas = append(deltas, object{"type": "signature_delta", "signature": block["signature"]})
		block["signature"] = ""
	}
	return deltas
}

// asChat gives the request in the form that scripts read.
func (p *prompt) asChat() []byte {
	var messages, tools []object
	if system := p.Get("system"); system.Exists() {
		messages = append(messages, object{"role": "system", "content": textOf(system)})
	}
	for _, m := range p.Get("messages").Array() {
		var parts, calls []any
		for _, b := range blocksIn(m.Get("content")) {
			switch b.Get("type").Str {
			case "tool_result":
				messages = append(messages, object{"role": "tool", "tool_call_id": b.Get("tool_use_id").Str, "content": textOf(b.Get("content"))})
			case "tool_use":
				calls = append(calls, object{"id": b.Get("id").Str, "type": "function", "function": object{"name": b.Get("name").Str, "arguments": b.Get("input").Raw}})
			case "image":
				url := cmp.Or(b.Get("source.url").Str, "data:"+b.Get("source.media_type").Str+";base64,"+b.Get("source.data").Str)
				parts = append(parts, object{"type": "image_url", "image_url": object{"url": url}})
			default:
				parts = append(parts, b.Value())
			}
		}
		if parts != nil || calls != nil {
			messages = append(messages, object{"role": m.Get("role").Str, "content": parts, "tool_calls": calls})
		}
	}
	for _, tool := range p.Get("tools").Array() {
		tools = append(tools, object{"type": "function", "function": object{"name": tool.Get("name").Str, "parameters": tool.Get("input_schema").Value()}})
	}
	view := object{"model": p.Get("model").Str, "messages": messages, "tools": tools, "stream": p.Get("stream").Bool(), "max_tokens": p.Get("max_tokens").Int()}
	if choice := p.Get("tool_choice.type"); choice.Exists() {
		view["tool_choice"] = choice.Str
	}
	if schema := p.Get("output_config.format.schema"); schema.Exists() {
		view["response_format"] = object{"type": "json_schema", "json_schema": object{"schema": schema.Value()}}
	}
	raw, _ := json.Marshal(view)
	return raw
}
