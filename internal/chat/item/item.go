// Package item knows the items of OpenAI's Responses API, as far as both its
// front and its codec must agree on them.
//
// That API has many kinds of tool that the client runs. In the inner form each
// is a function, so that any model can call it.
package item

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
)

// The types of item that most code must tell apart.
const (
	Message      = "message"
	Reasoning    = "reasoning"
	FunctionCall = "function_call"
	CustomCall   = "custom_tool_call"
)

// builtIn maps the tools that the API defines and the client runs to the member of a call that holds its arguments.
var builtIn = map[string]string{
	"shell": "action", "local_shell": "action", "computer": "action", "apply_patch": "operation", "tool_search": "arguments",
}

// Type returns an item's type, which a message and a reference may leave out.
func Type(it rawjson.Object) string {
	switch kind := it.Get("type").Text(); {
	case kind != "":
		return kind
	case it.Get("role") == nil && it.Get("id") != nil:
		return "item_reference"
	}
	return Message
}

const maxName = 64

// Name returns a tool's name in the inner form, which has no namespaces.
func Name(namespace, name string) string {
	if namespace == "" || namespace == "functions" { // the default one
		return name
	}
	joined := strings.TrimSuffix(namespace, "__") + "__" + name
	if len(joined) <= maxName {
		return joined
	}
	sum := sha256.Sum256([]byte(joined))
	return hex.EncodeToString(sum[:4]) + "_" + joined[len(joined)-maxName+9:]
}

// ReadCall returns the call that an item makes, if the API's client is to answer it.
func ReadCall(it rawjson.Object) (chat.Call, bool) {
	call := chat.Call{ID: it.Get("call_id").Text(), Name: Name(it.Get("namespace").Text(), it.Get("name").Text())}
	kind := Type(it)
	tool, isCall := strings.CutSuffix(kind, "_call")
	switch {
	case kind == FunctionCall && it.Get("arguments").Kind() == rawjson.Map:
		call.Arguments = string(it.Get("arguments"))
	case kind == FunctionCall:
		call.Arguments = it.Get("arguments").Text()
	case kind == CustomCall:
		call.Arguments = string(rawjson.Build("input", it.Get("input").Text()))
	case isCall && builtIn[tool] != "" && it.Get("execution").Text() != "server":
		call.Name, call.Arguments = tool, string(it.Get(builtIn[tool]))
	default:
		return chat.Call{}, false
	}
	if call.Arguments == "" {
		call.Arguments = "{}"
	}
	return call, true
}

// A Tool is one that the client runs, as it was declared.
type Tool struct {
	Type, Namespace, Name string
}

// Call is the reverse of ReadCall: the item by which a model calls the tool. It has no id or status.
func (t Tool) Call(call chat.Call) rawjson.Object {
	var it rawjson.Object
	switch member := builtIn[t.Type]; {
	case member != "":
		it = rawjson.Build("type", t.Type+"_call", "call_id", call.ID, member, chat.AsObject(call.Arguments)).Object()
	case t.Type == "custom":
		input := chat.AsObject(call.Arguments).Get("input")
		if input.Kind() != rawjson.String {
			input = rawjson.Quote(call.Arguments)
		}
		it = rawjson.Build("type", CustomCall, "call_id", call.ID, "name", t.Name, "input", input).Object()
	default:
		it = rawjson.Build("type", FunctionCall, "call_id", call.ID, "name", t.Name, "arguments", call.Arguments).Object()
	}
	switch {
	case t.Namespace != "":
		it.Set("namespace", rawjson.Quote(t.Namespace))
	case t.Type == "tool_search":
		it.Set("execution", rawjson.Quote("client"))
	}
	return it
}

// IsResult reports whether an item answers a call that ReadCall knows.
func IsResult(it rawjson.Object) bool {
	kind := Type(it)
	tool, found := strings.CutSuffix(kind, "_call_output")
	return found && (tool == "function" || tool == "custom_tool" || builtIn[tool] != "") ||
		kind == "tool_search_output" && it.Get("execution").Text() != "server"
}

// Text returns the text of a message item, without its refusals.
func Text(it rawjson.Object) string {
	return it.Get("content").Text() + Join(it.Get("content"), "text")
}

// Join returns what one member says in all of an item's parts.
func Join(parts rawjson.Value, member string) string {
	var text []byte
	for part := range parts.Items() {
		text = part.Get(member).AppendText(text)
	}
	return string(text)
}
