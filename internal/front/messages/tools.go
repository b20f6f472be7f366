package messages

import (
	"bytes"
	"slices"
	"strings"

	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
)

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
	if kind = fields.Get("type").Text(); kind != "" && kind != "custom" {
		if !strings.HasPrefix(kind, "code_execution_") {
			source.Need("tool of type " + kind)
		}
		return tool, kind
	}
	tool.Raw = chat.Nested("function", "name", fields.Get("name"), "description", fields.Get("description").Or(nil), "parameters", fields.Get("input_schema"))
	return tool, ""
}
