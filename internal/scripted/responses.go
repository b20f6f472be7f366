package scripted

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
)

// Responses serves a Script in OpenAI's Responses API. It stores nothing, and
// refuses what OpenAI then refuses. The script reads each request as chat
// completions, and finds the real bytes in Request.Wire.
//
// A call's name may be NAMESPACE.NAME. If the tool is a custom one, Arguments are its input.
type Responses Script

// ServeHTTP serves the model list, responses and their token counts, under any path prefix.
func (s Responses) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	counting := strings.HasSuffix(r.URL.Path, "/responses/input_tokens")
	switch {
	case strings.HasSuffix(r.URL.Path, "/models"):
		Script(s).ServeHTTP(w, r)
		return
	case !counting && !strings.HasSuffix(r.URL.Path, "/responses"):
		http.NotFound(w, r)
		return
	}
	wire, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	request := responsesRequest{gjson.ParseBytes(wire)}
	if err := request.check(counting); err != nil {
		refuseAsOpenAI(w, http.StatusBadRequest, err.Error())
		return
	}
	if counting {
		writeJSON(w, object{"object": "response.input_tokens", "input_tokens": len(wire) / 4})
		return
	}
	switch reply := s(r.Context(), &Request{Header: r.Header, Body: request.asChat(), Wire: wire}); {
	case reply.Status != 0:
		refuseAsOpenAI(w, reply.Status, cmp.Or(gjson.Get(reply.Text, "error.message").Str, reply.Text))
	case request.Get("stream").Bool():
		streamResponse(w, request.answer(reply), reply.AfterText)
	default:
		writeJSON(w, request.answer(reply))
	}
}

func refuseAsOpenAI(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	writeJSON(w, object{"error": object{"message": message, "type": "invalid_request_error", "param": nil, "code": nil}})
}

type responsesRequest struct{ gjson.Result }

// items gives the input as a list.
func (r responsesRequest) items() []gjson.Result {
	if input := r.Get("input"); input.Type == gjson.String {
		return []gjson.Result{gjson.Parse(`{"role":"user","content":` + input.Raw + `}`)}
	}
	return r.Get("input").Array()
}

// tools lists the tools wherever they are declared, by the names that a script calls them.
func (r responsesRequest) tools() (names []string, byName map[string]gjson.Result) {
	byName = map[string]gjson.Result{}
	var add func(prefix string, tools gjson.Result)
	add = func(prefix string, tools gjson.Result) {
		for _, tool := range tools.Array() {
			name := prefix + cmp.Or(tool.Get("name").Str, tool.Get("type").Str)
			if tool.Get("type").Str == "namespace" {
				add(name+".", tool.Get("tools"))
			} else {
				names, byName[name] = append(names, name), tool
			}
		}
	}
	add("", r.Get(`input.#(type=="additional_tools").tools`))
	add("", r.Get("tools"))
	return names, byName
}

func (r responsesRequest) answer(reply Reply) object {
	var output []object
	if reply.Text != "" {
		phase := "final_answer"
		if len(reply.Calls) > 0 {
			phase = "commentary"
		}
		output = append(output, object{"type": "message", "id": "msg_" + rand.Text(), "role": "assistant", "status": "completed", "phase": phase,
			"content": []object{{"type": "output_text", "text": reply.Text, "annotations": []any{}, "logprobs": []any{}}}})
	}
	_, tools := r.tools()
	for _, call := range reply.Calls {
		output = append(output, callItem(call, tools[call.Name].Get("type").Str == "custom"))
	}
	if reply.Reasoning != "" && len(output) > 0 {
		output = append([]object{r.reasoningBefore(output[0], reply.Reasoning)}, output...)
	}
	input, written := cmp.Or(reply.Input, len(r.Raw)/4), cmp.Or(reply.Output, len(fmt.Sprint(reply.Text, reply.Reasoning, reply.Calls))/4+1)
	return object{"id": "resp_" + rand.Text(), "object": "response", "created_at": 1, "status": "completed", "model": r.Get("model").Str,
		"output": append([]object{}, output...), "error": nil, "billing": object{"payer": "developer"},
		"usage": object{"input_tokens": input, "output_tokens": written, "total_tokens": input + written,
			"input_tokens_details": object{"cached_tokens": 0}, "output_tokens_details": object{"reasoning_tokens": 0}}}
}

func callItem(call Call, custom bool) object {
	item := object{"type": "function_call", "id": "fc_" + rand.Text(), "name": call.Name, "arguments": call.Arguments, "status": "completed"}
	if custom {
		item = object{"type": "custom_tool_call", "id": "ctc_" + rand.Text(), "name": call.Name, "input": call.Arguments, "status": "completed"}
	}
	item["call_id"] = "call_" + rand.Text()[:12]
	if namespace, name, found := strings.Cut(call.Name, "."); found {
		item["namespace"], item["name"] = namespace, name
	}
	return item
}

// reasoningBefore returns reasoning, and binds it and its follower to each other.
func (r responsesRequest) reasoningBefore(follower object, text string) object {
	id := follower["id"].(string) + followerMark
	follower["id"] = id
	item := object{"type": "reasoning", "id": "rs_" + rand.Text(), "summary": []object{{"type": "summary_text", "text": text}}}
	if r.Get(`include.#(=="reasoning.encrypted_content")`).Exists() {
		item["encrypted_content"] = sealMark + id
	}
	return item
}

func streamResponse(w http.ResponseWriter, response object, afterText func() bool) {
	sequence := 0
	send := func(kind string, members ...object) {
		sendEvent(w, "response."+kind, merged(append(members, object{"type": "response." + kind, "sequence_number": sequence})...))
		sequence++
	}
	begun := object{"response": merged(response, object{"status": "in_progress", "output": []any{}, "usage": nil})}
	send("created", begun)
	send("in_progress", begun)
	for i, item := range response["output"].([]object) {
		streamItem(send, i, item)
		if item["type"] == "message" && afterText != nil && !afterText() {
			return
		}
		send("output_item.done", object{"output_index": i, "item": item})
	}
	send("completed", object{"response": response})
}

// streamItem sends all of an item's events but the last.
func streamItem(send func(string, ...object), index int, item object) {
	at := object{"output_index": index, "item_id": item["id"]}
	add := func(empty object) {
		send("output_item.added", object{"output_index": index, "item": merged(item, empty, object{"status": "in_progress"})})
	}
	spell := func(kind, member string, from object) {
		for word := range strings.SplitAfterSeq(from[member].(string), " ") {
			send(kind+".delta", at, object{"delta": word, "obfuscation": "x"})
		}
		send(kind+".done", at, object{member: from[member]})
	}
	inPart := func(kind, textKind string, part object) {
		send(kind+".added", at, object{"part": merged(part, object{"text": ""})})
		spell(textKind, "text", part)
		send(kind+".done", at, object{"part": part})
	}
	switch item["type"] {
	case "message":
		add(object{"content": []any{}})
		at["content_index"], at["logprobs"] = 0, []any{}
		inPart("content_part", "output_text", item["content"].([]object)[0])
	case "reasoning":
		add(object{"summary": []any{}})
		at["summary_index"] = 0
		inPart("reasoning_summary_part", "reasoning_summary_text", item["summary"].([]object)[0])
	case "function_call":
		add(object{"arguments": ""})
		spell("function_call_arguments", "arguments", item)
	default:
		add(object{"input": ""})
		spell("custom_tool_call_input", "input", item)
	}
}

func merged(objects ...object) object {
	all := object{}
	for _, o := range objects {
		maps.Copy(all, o)
	}
	return all
}

// asChat gives the request in the form that scripts read.
func (r responsesRequest) asChat() []byte {
	var messages, tools []object
	if instructions := r.Get("instructions"); instructions.Str != "" {
		messages = append(messages, object{"role": "system", "content": instructions.Str})
	}
	answer := func() object {
		if len(messages) == 0 || messages[len(messages)-1]["role"] != "assistant" {
			messages = append(messages, object{"role": "assistant", "content": "", "tool_calls": []object(nil)})
		}
		return messages[len(messages)-1]
	}
	for _, item := range r.items() {
		switch kind, role := item.Get("type").Str, item.Get("role").Str; {
		case kind == "additional_tools":
		case strings.HasSuffix(kind, "_call_output"):
			messages = append(messages, object{"role": "tool", "tool_call_id": item.Get("call_id").Str, "content": partsAsChat(item.Get("output"))})
		case item.Get("call_id").Exists():
			function := object{"name": item.Get("name").Str, "arguments": cmp.Or(item.Get("arguments").Str, item.Get("input").Str)}
			answer()["tool_calls"] = append(answer()["tool_calls"].([]object), object{"id": item.Get("call_id").Str, "type": "function", "function": function})
		case role == "assistant":
			answer()["content"] = answer()["content"].(string) + textOf(item.Get("content"))
		case role != "":
			messages = append(messages, object{"role": strings.Replace(role, "developer", "system", 1), "content": partsAsChat(item.Get("content"))})
		}
	}
	names, byName := r.tools()
	for _, name := range names {
		tools = append(tools, object{"type": "function", "function": object{"name": name, "parameters": byName[name].Get("parameters").Value()}})
	}
	view := object{"model": r.Get("model").Str, "messages": messages, "tools": tools, "stream": r.Get("stream").Bool(),
		"max_tokens": r.Get("max_output_tokens").Value(), "tool_choice": r.Get("tool_choice").Value()}
	if format := r.Get("text.format"); format.Exists() {
		view["response_format"] = object{"type": format.Get("type").Str, "json_schema": format.Value()}
	}
	raw, _ := json.Marshal(view)
	return raw
}

func partsAsChat(content gjson.Result) any {
	if !content.IsArray() {
		return content.String()
	}
	var parts []any
	for _, part := range content.Array() {
		switch part.Get("type").Str {
		case "input_text":
			parts = append(parts, object{"type": "text", "text": part.Get("text").Str})
		case "input_image":
			parts = append(parts, object{"type": "image_url", "image_url": object{"url": part.Get("image_url").Str}})
		default:
			parts = append(parts, object{"type": "file", "file": part.Value()})
		}
	}
	return parts
}
