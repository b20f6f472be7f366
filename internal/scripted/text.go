package scripted

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

// Text serves a Script as llama.cpp does with a chat template that has no tools:
// it takes them without a word, says so only at /props, and wants the roles to
// alternate. The script reads the tools, calls and results that are written in
// the prompt as if they were native, and its calls go out as text.
type Text Script

var (
	listedTool    = regexp.MustCompile(`(?m)^- ([\w.-]+)[(,]`)
	writtenCall   = regexp.MustCompile("(?s)\n?RUN (\\S+):\n```\\w*\n(.*?)\n```")
	writtenResult = regexp.MustCompile(`(?s)Output:\n(<tool_result .*?\n</tool_result>)\n*`)
)

// ServeHTTP serves the model list, the server's properties and chat completions.
func (s Text) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Server", "llama.cpp")
	if r.URL.Path == "/props" {
		writeJSON(w, object{"chat_template_caps": object{"supports_tools": false, "supports_tool_calls": false}})
		return
	}
	Script(s.answer).ServeHTTP(w, r)
}

func (s Text) answer(ctx context.Context, req *Request) Reply {
	if req.Get("tools").Exists() {
		return Say("<tool_result>\nmade up\n</tool_result>")
	}
	roles := strings.TrimPrefix(strings.Join(req.Roles(), " "), "system ")
	if strings.ReplaceAll(roles, "user assistant ", "") != "user" {
		return Reply{Status: http.StatusInternalServerError, Text: `{"error":{"message":"Conversation roles must alternate user/assistant/user/assistant/..."}}`}
	}
	reply := s(ctx, &Request{Header: req.Header, Body: textAsChat(req), Wire: req.Body})
	for _, call := range reply.Calls {
		reply.Text += fmt.Sprintf("\nRUN %s:\n```json\n%s\n```", call.Name, call.Arguments)
	}
	reply.Text, reply.Calls = strings.TrimPrefix(reply.Text, "\n"), nil
	return reply
}

func textAsChat(req *Request) []byte {
	var body object
	_ = json.Unmarshal(req.Body, &body)
	var messages, tools []any
	examples := 0
	for _, m := range req.Get("messages").Array() {
		role, text := m.Get("role").Str, textOf(m.Get("content"))
		switch {
		case role == "system":
			_, list, _ := strings.Cut(text, "You have these tools:")
			for _, name := range listedTool.FindAllStringSubmatch(list, -1) {
				tools = append(tools, object{"function": object{"name": name[1]}})
			}
			if strings.Contains(list, "RUN python:") {
				tools, examples = append(tools, object{"function": object{"name": "execute_code"}}), 4
			}
			messages = append(messages, m.Value())
		case examples > 0:
			if role == "assistant" && !writtenCall.MatchString(text) {
				examples--
			}
		default:
			messages = append(messages, readWritten(m, text)...)
		}
	}
	body["messages"], body["tools"] = messages, tools
	raw, _ := json.Marshal(body)
	return raw
}

// readWritten returns the messages that one stands for.
func readWritten(m gjson.Result, text string) (messages []any) {
	if m.Get("role").Str == "assistant" {
		var calls []object
		for _, call := range writtenCall.FindAllStringSubmatch(text, -1) {
			calls = append(calls, Call{Name: call[1]}.object(call[2]))
		}
		return []any{object{"role": "assistant", "content": writtenCall.ReplaceAllString(text, ""), "tool_calls": calls}}
	}
	for _, result := range writtenResult.FindAllStringSubmatch(text, -1) {
		messages = append(messages, object{"role": "tool", "content": result[1]})
	}
	if writtenResult.ReplaceAllString(text, "") != "" || messages == nil {
		messages = append(messages, m.Value())
	}
	return messages
}
