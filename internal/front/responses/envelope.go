package responses

import (
	"net/http"
	"time"

	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
)

// settings are the members of a response that repeat its request, with their defaults.
var settings = rawjson.Value(`{"instructions":null,"previous_response_id":null,"tool_choice":"auto","parallel_tool_calls":true,
	"temperature":1,"top_p":1,"presence_penalty":0,"frequency_penalty":0,"top_logprobs":0,"max_output_tokens":null,"max_tool_calls":null,
	"truncation":"disabled","store":true,"background":false,"service_tier":"default","metadata":{},
	"safety_identifier":null,"prompt_cache_key":null,"user":null}`).Object()

// An envelope is a response without its output.
type envelope struct{ rawjson.Object }

func newEnvelope(id string, r *request) envelope {
	e := append(make(rawjson.Object, 0, len(settings)+16),
		rawjson.Member{Name: "id", Value: rawjson.Quote(id)},
		rawjson.Member{Name: "object", Value: rawjson.Value(`"response"`)},
		rawjson.Member{Name: "created_at", Value: rawjson.Int(time.Now().Unix())},
		rawjson.Member{Name: "status", Value: inProgress},
		rawjson.Member{Name: "model", Value: rawjson.Quote(r.model)},
		rawjson.Member{Name: "tools", Value: shownTools(r.fields.Get("tools"))},
		rawjson.Member{Name: "text", Value: withMembers(r.fields.Get("text"), rawjson.Value(`{"type":"text"}`), "format")},
		rawjson.Member{Name: "reasoning", Value: withMembers(r.fields.Get("reasoning"), rawjson.Null, "effort", "summary")})
	for _, name := range []string{"completed_at", "error", "incomplete_details", "usage"} {
		e = append(e, rawjson.Member{Name: name, Value: rawjson.Null})
	}
	for _, setting := range settings {
		e = append(e, rawjson.Member{Name: setting.Name, Value: r.fields.Get(setting.Name).Or(setting.Value)})
	}
	if r.conversation != "" {
		e.Set("conversation", rawjson.Build("id", r.conversation))
	}
	return envelope{e}
}

// withMembers gives an object those of the named members that it lacks.
func withMembers(object, value rawjson.Value, names ...string) rawjson.Value {
	members := object.Object()
	for _, name := range names {
		fill(&members, name, value)
	}
	return members.Value()
}

// shownTools are the request's, in full and without the credentials of an MCP server.
func shownTools(tools rawjson.Value) rawjson.Value {
	return tools.WithEach(func(tool rawjson.Value) rawjson.Value {
		switch tool.Get("type").Text() {
		case "function":
			return withMembers(tool, rawjson.Null, "description", "parameters", "strict")
		case "mcp":
			return tool.With("authorization", nil).With("headers", nil)
		}
		return tool
	})
}

func (e envelope) id() string { return e.Get("id").Text() }

// with returns the whole response.
func (e envelope) with(items []rawjson.Value) rawjson.Value {
	return append(e.Object, rawjson.Member{Name: "output", Value: rawjson.Array(items...)}).Value() // as a rule into spare room
}

// adopt takes from an upstream's response what only that knows.
func (e *envelope) adopt(theirs rawjson.Value) {
	for name, value := range theirs.Members() {
		switch name := string(name); {
		case value.Kind() == rawjson.None || name == "conversation" || len(e.Object) > 4*maxMembers:
		case name == "reasoning":
			e.Set(name, withMembers(value, rawjson.Null, "effort", "summary"))
		case name == "model" || name == "service_tier" || e.Get(name) == nil:
			e.Set(name, value)
		}
	}
}

func (e *envelope) complete() {
	e.Set("status", completed)
	e.Set("completed_at", rawjson.Int(time.Now().Unix()))
}

// cutShort marks the response as incomplete, for one of the API's reasons or for none.
func (e *envelope) cutShort(reason string) {
	e.Set("status", incomplete)
	if reason != "" {
		e.Set("incomplete_details", rawjson.Build("reason", reason))
	}
}

// fail notes an error. Its code must be one of the API's few, so the proxy's own is its type.
func (e *envelope) fail(cause *chat.Error) {
	code := "server_error"
	switch {
	case cause.Status == http.StatusTooManyRequests:
		code = "rate_limit_exceeded"
	case cause.Status < http.StatusInternalServerError:
		code = "invalid_prompt" // which also tells Codex not to run the tools again
	}
	e.Set("status", rawjson.Quote("failed"))
	e.Set("error", rawjson.Build("code", code, "message", cause.Message, "type", cause.Code))
}

// usageOf keeps what an upstream of this API reported besides the counts that all have.
func usageOf(u chat.Usage) rawjson.Value {
	reported := u.Reported()
	if reported.Get("input_tokens_details") == nil {
		return rawjson.Build("input_tokens", u.Input, "input_tokens_details", rawjson.Build("cached_tokens", u.CachedInput, "cache_write_tokens", u.CacheWrite),
			"output_tokens", u.Output, "output_tokens_details", rawjson.Build("reasoning_tokens", u.Reasoning), "total_tokens", u.Input+u.Output)
	}
	usage := reported.Object()
	usage.Set("input_tokens", rawjson.Int(u.Input))
	usage.Set("input_tokens_details", usage.Get("input_tokens_details").
		With("cached_tokens", rawjson.Int(u.CachedInput)).With("cache_write_tokens", rawjson.Int(u.CacheWrite)))
	usage.Set("output_tokens", rawjson.Int(u.Output))
	usage.Set("output_tokens_details", usage.Get("output_tokens_details").With("reasoning_tokens", rawjson.Int(u.Reasoning)))
	usage.Set("total_tokens", rawjson.Int(u.Input+u.Output))
	return usage.Value()
}
