package messages

import (
	"bytes"
	"cmp"
	"net/http"
	"slices"
	"strings"

	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
)

// A request is a client's, in the inner form, with what only this front acts on.
type request struct {
	*chat.Request
	model     string // as the client named it
	thinks    bool   // the client expects blocks of thinking
	codeTool  string // the type of its code_execution tool, which the proxy serves; "" for none
	container string
	unserved  string // names a feature that only the vendor has, if the request uses one
}

// parse validates and translates a request. One that is only to be counted has no max_tokens. Its errors are *chat.Error.
func parse(body []byte, header http.Header, counting bool) (*request, error) {
	t := translation{source: &chat.Source{API: chat.Messages}}
	fields, err := chat.ScanObject(body, func(s *rawjson.Scanner, name string) (rawjson.Value, error) {
		if name == "messages" && s.Peek() == rawjson.List {
			return s.Array(func() error { return t.scanMessage(s) })
		}
		return s.Skip()
	})
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(check(fields, t.count, counting), t.addSystem(fields.Get("system"))); err != nil {
		return nil, err
	}
	container := fields.Get("container")
	r := &request{model: fields.Get("model").Text(), container: container.Get("id").Or(container).Text()}
	kind := fields.Get("thinking").Get("type").Text()
	r.thinks = kind != "" && kind != "disabled"

	switch {
	case !container.Get("skills").Empty():
		r.unserved = "container.skills"
	case !fields.Get("thread").Empty(): // the vendor would keep it for all keys alike
		r.unserved = "thread"
	}

	tools, err := r.readTools(fields.Get("tools"), &t)
	if err != nil {
		return nil, err
	}
	fields.Delete("model", "messages", "system", "tools", "container")
	t.source.Fields = fields
	t.source.PassHeaders(header, "Anthropic-Beta", "Anthropic-Version")
	r.Request = chat.NewRequest(r.model, innerFields(t.source), t.source)
	r.Messages, r.Tools = t.messages, tools
	return r, nil
}

// fieldKinds are of the fields that are translated, besides the ones that chat requests have too.
var fieldKinds = chat.FieldKinds{
	"thinking": {rawjson.Map}, "output_config": {rawjson.Map}, "metadata": {rawjson.Map}, "tool_choice": {rawjson.Map},
	"stop_sequences": {rawjson.List}, "temperature": {rawjson.Number}, "top_p": {rawjson.Number},
}

func check(fields rawjson.Object, messages int, counting bool) error {
	for _, field := range fields {
		if fieldKinds[field.Name] == nil {
			continue
		}
		if err := fieldKinds.Check(field.Name, field.Value.Kind()); err != nil {
			return err
		}
	}
	limit, choice := fields.Get("max_tokens"), fields.Get("tool_choice")
	switch {
	case fields.Get("model").Empty():
		return chat.ErrNoModel
	case messages == 0:
		return chat.ErrNoMessages
	case !counting && (limit.Kind() != rawjson.Number || limit.Float() < 0 || limit.Float() != float64(int64(limit.Float()))):
		return chat.Invalid("max_tokens", "max_tokens is required, and must be a whole number that is not negative.")
	case choice.Kind() == rawjson.Map && innerChoice(choice) == nil:
		return chat.Invalid("tool_choice", "tool_choice.type must be auto, any, none, or tool with a name.")
	}
	return nil
}

var (
	// Fields that have no inner form. Another API caches by itself, and has one tier.
	idleFields = []string{"cache_control", "service_tier"}
	// Without these the request would mean something else. Any other only steers the answer.
	neededFields = []string{"mcp_servers", "inference_geo", "compaction", "fallbacks", "resumption", "billing_policy"}
)

// innerFields translates the top-level fields, and notes in source what it cannot.
func innerFields(source *chat.Source) rawjson.Object {
	inner := make(rawjson.Object, 0, len(source.Fields)+2)
	for _, field := range source.Fields {
		switch name, value := field.Name, field.Value; {
		case value.Empty() || slices.Contains(idleFields, name):
		case name == "stream" || name == "temperature" || name == "top_p":
			inner.Set(name, value)
		case name == "max_tokens": // 0, which only fills the cache, would mean no limit
			inner.Set(name, rawjson.Int(max(1, value.Int())))
		case name == "stop_sequences":
			inner.Set("stop", value)
		case name == "metadata":
			inner.Set("user", endUser(value.Get("user_id")))
		case name == "tool_choice":
			inner.Set(name, innerChoice(value))
			if value.Get("disable_parallel_tool_use").True() {
				inner.Set("parallel_tool_calls", rawjson.Boolean(false))
			}
		case name == "thinking" || name == "output_config" || name == "output_format":
		case slices.Contains(neededFields, name):
			source.Need(name)
		default:
			source.Hint(name)
		}
	}
	output := source.Fields.Get("output_config")
	if format := output.Get("format").Or(source.Fields.Get("output_format")); !format.Empty() {
		inner.Set("response_format", chat.Nested("json_schema", "name", "answer", "schema", format.Get("schema")))
	}
	if effort := innerEffort(source.Fields.Get("thinking"), output.Get("effort").Text()); effort != "" {
		inner.Set("reasoning_effort", rawjson.Quote(effort))
	}
	return inner
}

// endUser returns nil for Claude Code's ids, which name a session: each would get a budget of its own.
func endUser(id rawjson.Value) rawjson.Value {
	if text := id.Text(); text == "" || strings.HasPrefix(text, "{") || strings.Contains(text, "_session_") {
		return nil
	}
	return id
}

func innerChoice(choice rawjson.Value) rawjson.Value {
	switch kind, name := choice.Get("type").Text(), choice.Get("name"); {
	case kind == "auto" || kind == "none":
		return rawjson.Quote(kind)
	case kind == "any":
		return rawjson.Quote("required")
	case kind == "tool" && name.Text() != "":
		return chat.Nested("function", "name", name)
	}
	return nil
}

// innerEffort returns "" where the model is left to decide.
func innerEffort(thinking rawjson.Value, effort string) string {
	switch budget := thinking.Get("budget_tokens").Int(); {
	case thinking.Get("type").Text() == "disabled":
		return ""
	case effort == "max":
		return "xhigh"
	case effort != "" || budget == 0:
		return effort
	case budget < 4096:
		return "low"
	case budget < 16384:
		return "medium"
	}
	return "high"
}

// readTools translates the declared tools, and those that messages have defined.
func (r *request) readTools(declared rawjson.Value, t *translation) (tools []chat.Tool, err error) {
	for native := range declared.Items() {
		tool, kind := innerTool(native, t.source)
		switch at := len(tools); {
		case at == chat.MaxTools:
			return nil, chat.TooMany("tools", chat.MaxTools, "tools")
		case strings.HasPrefix(kind, "code_execution_"):
			r.codeTool = kind
		case tool.Name == "" && kind == "":
			return nil, chat.Invalid("tools", "tools[%d] must be an object with a name and an input_schema.", at)
		default:
			tool.Native = native
			tools = append(tools, tool)
		}
	}
	if r.codeTool != "" && slices.ContainsFunc(tools, isCalledFromCode) {
		r.unserved = "allowed_callers"
	}
	for _, definition := range t.defined {
		tool, kind := innerTool(definition, t.source)
		if kind != "" {
			return nil, chat.Invalid("messages", "A tool of type %.100s cannot be defined within a message; declare it in tools.", kind)
		}
		if !slices.ContainsFunc(tools, func(other chat.Tool) bool { return other.Name == tool.Name }) {
			tools = append(tools, tool)
		}
	}
	return tools, nil
}

func isCalledFromCode(tool chat.Tool) bool {
	return bytes.Contains(tool.Native.Get("allowed_callers"), []byte("code_execution"))
}

// innerTool also returns the type of a tool that is Anthropic's own, and so has no inner form.
func innerTool(native rawjson.Value, source *chat.Source) (tool chat.Tool, kind string) {
	fields := native.Object()
	tool.Name = fields.Get("name").Text()
	kind = fields.Get("type").Text()
	if kind != "" && kind != "custom" {
		if !strings.HasPrefix(kind, "code_execution_") {
			source.Need("tool of type " + kind)
		}
		return tool, kind
	}
	tool.Raw = chat.Nested("function", "name", fields.Get("name"), "description", fields.Get("description").Or(nil), "parameters", fields.Get("input_schema"))
	return tool, ""
}
