package messages

import (
	"slices"

	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
	"toolgate/internal/upstream/cachemark"
	"toolgate/internal/upstream/codec"
)

// leastThinking is the lowest budget_tokens that the API takes.
const leastThinking = 1024

// A request is a call in this API's form, but for its output cap.
type request struct {
	codec.Call
	native  bool // the client speaks this API
	fields  rawjson.Object
	tools   []rawjson.Value
	history history
	dropped []string
}

func newRequest(call codec.Call) (*request, error) {
	r := &request{Call: call, native: call.API() == chat.Messages}
	if err := r.history.read(call); err != nil {
		return nil, err
	}
	if err := r.readTools(); err != nil {
		return nil, err
	}
	if r.native {
		r.keepFields()
	} else if err := r.translateFields(); err != nil {
		return nil, err
	}
	r.mendThinking()
	// Where the proxy adds nothing to the request of a client that knows of marks, it adds no marks either.
	if (!r.native || r.OwnTools > 0) && !r.Count && !r.Has(noMarks) {
		r.mark()
	}
	return r, nil
}

// refuse is the error for what this API cannot express.
func refuse(model, param, what string) error {
	return chat.Invalid(param, "%s is served through the Messages API, which takes no %.100s; leave it out.", model, what)
}

func (r *request) readTools() error {
	r.tools = make([]rawjson.Value, 0, len(r.Tools))
	for i, tool := range r.Tools {
		sent := tool.Native // nil for one that was defined within a message
		if !r.native || i >= len(r.Tools)-r.OwnTools {
			if tool.Raw == nil { // another API's own, which the router has allowed to be left out
				continue
			}
			sent = tool.In(chat.Messages, definition)
			if sent == nil {
				return refuse(r.Model, "tools", "tool of type "+string(rawjson.Value(tool.Raw).Get("type")))
			}
		}
		if sent != nil {
			r.tools = append(r.tools, sent)
		}
	}
	return nil
}

// definition translates a function, and returns nil for any other tool. It runs
// for each of a client's tools in every round, so it reads each once.
func definition(tool rawjson.Value) rawjson.Value {
	out := append(make(rawjson.Value, 0, len(tool)+32), '{')
	var schema rawjson.Value
	s := rawjson.NewScanner(tool)
	keep := func(name []byte) error {
		value, err := s.Skip()
		switch key := string(name); {
		case key == "parameters":
			schema = value
		case (key == "name" || key == "description" || key == cachemark.Field) && !value.Empty():
			out = append(rawjson.AppendName(out, key), value...)
		}
		return err
	}
	isFunction := false
	_, err := s.Object(func(name []byte) (err error) {
		if string(name) != "function" {
			return keep(name)
		}
		_, err = s.Object(keep)
		isFunction = true
		return err
	})
	if err != nil || !isFunction {
		return nil
	}
	if string(schema.Get("type")) != `"object"` {
		schema = schema.With("type", rawjson.Quote("object"))
	}
	return append(append(rawjson.AppendName(out, "input_schema"), schema...), '}')
}

// keepFields takes the client's own, but for those that the loop has changed.
func (r *request) keepFields() {
	r.fields = slices.Clone(r.Source.Fields)
	// An "auto" that was only taken away stays, or the messages would miss the cache.
	stays := r.ToolChoice.Mode == "" && len(r.tools) > 0 && r.fields.Get("tool_choice").Get("type").Text() == "auto"
	if r.Changed("tool_choice") && !stays {
		r.fields.Set("tool_choice", r.toolChoice())
	}
	if r.Changed("response_format") && !r.WantsJSON {
		r.fields.Set("output_config", r.fields.Get("output_config").With("format", nil).Or(nil))
		r.fields.Delete("output_format")
	}
}

// mendThinking keeps the request valid where thinking cannot be replayed as it was.
func (r *request) mendThinking() {
	thinking := r.fields.Get("thinking")
	switch {
	case thinking.Get("type").Text() == "enabled" && r.history.rebuilt && !r.history.opensWithThinking():
		dropThinking(&r.fields)
	case r.Has(staleThinking):
		thinking = thinking.Or(rawjson.Build("type", "adaptive"))
		r.fields.Set("thinking", thinking.With("block_binding", rawjson.Build("prefix_mismatch_behavior", "drop_block")))
	}
}

func (r *request) mark() {
	prompt := cachemark.Prompt{Automatic: r.fields.Get(cachemark.Field)}
	for _, tool := range r.tools {
		prompt.Tool(tool)
	}
	for _, m := range r.history.messages {
		if m.raw != nil && m.plain == nil {
			prompt.Message(m.role, m.raw)
		} else {
			prompt.Message(m.role, m.blocks...)
		}
	}
	for _, i := range prompt.Places() {
		r.history.messages[i].mark()
	}
}

// countFields are those that the count route takes.
var countFields = []string{"tool_choice", "thinking", "output_config", "output_format", "speed", "context_management", "mcp_servers", cachemark.Field}

func (r *request) appendJSON(dst []byte) []byte {
	fields := slices.Clone(r.fields)
	if r.Count {
		fields = slices.DeleteFunc(fields, func(field rawjson.Member) bool { return !slices.Contains(countFields, field.Name) })
	} else {
		r.limitOutput(&fields)
		if r.Stream != fields.Get("stream").True() {
			fields.Set("stream", rawjson.Boolean(r.Stream))
		}
	}
	dst = r.history.appendJSON(rawjson.AppendQuote(append(dst, `{"model":`...), r.Model))
	if len(r.tools) > 0 {
		dst = rawjson.AppendArray(rawjson.AppendName(dst, "tools"), r.tools)
	}
	return append(fields.AppendMembers(dst), '}')
}

// limitOutput sets the cap, and keeps a budget for thinking below it.
func (r *request) limitOutput(fields *rawjson.Object) {
	if asked := fields.Get("max_tokens"); asked != nil && asked.Int() <= r.MaxOutput {
		return
	}
	fields.Set("max_tokens", rawjson.Int(r.MaxOutput))
	switch thinking := fields.Get("thinking"); {
	case thinking.Get("budget_tokens").Int() < r.MaxOutput:
	case r.MaxOutput > leastThinking:
		fields.Set("thinking", thinking.With("budget_tokens", rawjson.Int(max(leastThinking, r.MaxOutput*3/4))))
	default:
		dropThinking(fields)
	}
}

// dropThinking also drops the editing of the context, which may demand thinking.
func dropThinking(fields *rawjson.Object) { fields.Delete("thinking", "context_management") }
