package scripted

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// Model is the one model that the server lists. It answers to any name.
const Model = "scripted"

type object = map[string]any

// ServeHTTP serves the model list and chat completions, under any path prefix.
func (s Script) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case strings.HasSuffix(r.URL.Path, "/models"):
		writeJSON(w, object{"object": "list", "data": []object{{"id": Model, "object": "model", "owned_by": "toolgate"}}})
	case strings.HasSuffix(r.URL.Path, "/chat/completions"):
		s.complete(w, r)
	default:
		http.NotFound(w, r)
	}
}

func (s Script) complete(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	req := &Request{Header: r.Header, Body: body}
	reply := s(r.Context(), req)
	switch {
	case reply.Status != 0:
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(reply.Status)
		_, _ = io.WriteString(w, reply.Text)
	case req.Get("stream").Bool():
		reply.stream(w, req)
	default:
		reply.write(w, req)
	}
}

func (r Reply) write(w http.ResponseWriter, req *Request) {
	message := object{"role": "assistant", "content": r.Text}
	if r.Reasoning != "" {
		message["reasoning_content"] = r.Reasoning
	}
	if len(r.Calls) > 0 {
		calls := make([]object, len(r.Calls))
		for i, call := range r.Calls {
			calls[i] = call.object(call.Arguments)
		}
		message["tool_calls"] = calls
	}
	completion := envelope(req, "chat.completion")
	completion["choices"] = []object{{"index": 0, "message": message, "finish_reason": r.finish()}}
	completion["usage"] = r.usage(req)
	writeJSON(w, completion)
}

// stream sends the text word by word, and each call's arguments apart from its name.
func (r Reply) stream(w http.ResponseWriter, req *Request) {
	chunk := envelope(req, "chat.completion.chunk")
	send := func(choices ...object) {
		chunk["choices"] = append([]object{}, choices...)
		sendEvent(w, "", chunk)
	}
	delta := func(d object) { send(object{"index": 0, "delta": d, "finish_reason": nil}) }

	delta(object{"role": "assistant", "content": ""})
	if r.Reasoning != "" {
		delta(object{"reasoning_content": r.Reasoning})
	}
	for word := range strings.SplitAfterSeq(r.Text, " ") {
		delta(object{"content": word})
	}
	if r.AfterText != nil && !r.AfterText() {
		return
	}
	for i, call := range r.Calls {
		head := call.object("")
		head["index"] = i
		delta(object{"tool_calls": []object{head}})
		delta(object{"tool_calls": []object{{"index": i, "function": object{"arguments": call.Arguments}}}})
	}
	send(object{"index": 0, "delta": object{}, "finish_reason": r.finish()})
	if req.Get("stream_options.include_usage").Bool() {
		chunk["usage"] = r.usage(req)
		send()
	}
	_, _ = io.WriteString(w, "data: [DONE]\n\n")
}

func (r Reply) finish() string {
	if len(r.Calls) > 0 {
		return "tool_calls"
	}
	return "stop"
}

func (r Reply) usage(req *Request) object {
	written := len(r.Text)
	for _, call := range r.Calls {
		written += len(call.Name) + len(call.Arguments)
	}
	input, output := cmp.Or(r.Input, len(req.Body)/4), cmp.Or(r.Output, written/4+1)
	return object{"prompt_tokens": input, "completion_tokens": output, "total_tokens": input + output}
}

func (c Call) object(arguments string) object {
	return object{"id": "call_" + rand.Text()[:12], "type": "function", "function": object{"name": c.Name, "arguments": arguments}}
}

func envelope(req *Request, kind string) object {
	return object{"id": "chatcmpl-" + rand.Text(), "object": kind, "created": 1, "model": req.Get("model").String()}
}

func writeJSON(w http.ResponseWriter, v any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(v)
}

// sendEvent sends one event of a stream at once, under a name unless that is empty.
func sendEvent(w http.ResponseWriter, name string, event object) {
	w.Header().Set("Content-Type", "text/event-stream")
	if name != "" {
		fmt.Fprintf(w, "event: %s\n", name)
	}
	raw, _ := json.Marshal(event)
	fmt.Fprintf(w, "data: %s\n\n", raw)
	_ = http.NewResponseController(w).Flush()
}
