package messages

import (
	"cmp"
	"slices"

	"toolgate/internal/rawjson"
	"toolgate/internal/upstream/cachemark"
)

var (
	// Fields of a chat request. Anthropic refuses any that it does not know, so the rest are left out with a notice.
	ownFields     = []string{"thinking", "output_config", "top_k", "inference_geo", cachemark.Field} // this API's, which pass
	shapingFields = []string{"functions", "audio", "web_search_options"}                             // the answer would have another shape
	knownFields   = []string{"max_tokens", "max_completion_tokens", "n_predict", "n", "stream", "stream_options", "stop", "temperature", "top_p",
		"tool_choice", "parallel_tool_calls", "response_format", "reasoning_effort", "user", "safety_identifier", "modalities",
		"metadata", "store", "service_tier", "prompt_cache_key", "prompt_cache_retention"}
)

// efforts gives each reasoning_effort its name here, and its budget for models that need one.
var efforts = map[string]struct {
	name   string
	budget int
}{
	"minimal": {"low", leastThinking}, "low": {"low", 2048}, "medium": {"medium", 8192}, "high": {"high", 16384},
	"xhigh": {"max", 24576}, "max": {"max", 24576},
}

// translateFields makes this API's top-level fields from those of a chat request.
func (r *request) translateFields() error {
	if r.N > 1 {
		return refuse(r.Model, "n", "n above 1")
	}
	for _, field := range r.Fields() {
		switch value := string(field.Value); {
		case field.Value.Empty() || value == "false" || value == "0" || slices.Contains(knownFields, field.Name):
		case slices.Contains(ownFields, field.Name):
			r.fields.Set(field.Name, field.Value)
		case slices.Contains(shapingFields, field.Name):
			return refuse(r.Model, field.Name, field.Name)
		default:
			r.dropped = append(r.dropped, field.Name)
		}
	}
	if r.User != "" {
		r.fields.Set("metadata", rawjson.Build("user_id", opaque(r.User)))
	}
	r.fields.Set("tool_choice", r.toolChoice())
	r.translateStop()
	r.translateFormat()
	r.translateEffort()
	r.translateSampling()
	return nil
}

func (r *request) toolChoice() rawjson.Value {
	var serial rawjson.Value
	if string(r.Field("parallel_tool_calls")) == "false" {
		serial = rawjson.Boolean(true)
	}
	mode := r.ToolChoice.Mode
	if mode == "allowed_tools" {
		mode = r.Field("tool_choice").Get("allowed_tools", "mode").Text()
		r.dropped = append(r.dropped, "tool_choice.allowed_tools")
	}
	switch {
	case len(r.tools) == 0:
		return nil
	case mode == "none":
		return rawjson.Build("type", "none")
	case forcesCall(r.Request) && r.Has(choiceInWords):
		r.history.instruct("Begin your answer with a call to " + cmp.Or(r.ToolChoice.Name, "one of your tools") + ".")
		r.dropped = append(r.dropped, "way to force a call of this model")
		return rawjson.Build("type", "auto", "disable_parallel_tool_use", serial)
	case mode == "function":
		return rawjson.Build("type", "tool", "name", r.ToolChoice.Name, "disable_parallel_tool_use", serial)
	case mode == "required":
		return rawjson.Build("type", "any", "disable_parallel_tool_use", serial)
	case serial != nil:
		return rawjson.Build("type", "auto", "disable_parallel_tool_use", serial)
	}
	return nil // "auto" would make the first round's cache entry differ from the next one's
}

func (r *request) translateStop() {
	stop := r.Field("stop")
	if stop.Kind() == rawjson.String {
		stop = rawjson.Array(stop)
	}
	sequences := slices.Collect(stop.Items())
	if kept := slices.DeleteFunc(slices.Clone(sequences), blank); len(kept) < len(sequences) {
		sequences, r.dropped = kept, append(r.dropped, "stop of only white space")
	}
	r.fields.Set("stop_sequences", rawjson.Array(sequences...).Or(nil))
}

func (r *request) setOutput(name string, value rawjson.Value) {
	r.fields.Set("output_config", r.fields.Get("output_config").With(name, value))
}

// translateFormat asks in words for what the API cannot enforce: any JSON object, or a schema that it refused.
func (r *request) translateFormat() {
	const words = "Answer with one JSON object and nothing else: no other words, and no code fence."
	switch schema := r.Field("response_format").Get("json_schema", "schema"); {
	case !r.WantsJSON:
	case schema == nil:
		r.history.instruct(words)
	case r.Has(formatInWords):
		r.history.instruct(words + " It must match this JSON schema: " + string(schema))
		r.dropped = append(r.dropped, "way to enforce this schema")
	default:
		r.setOutput("format", rawjson.Build("type", "json_schema", "schema", closed(schema, 0)))
	}
}

// maxSchemaDepth bounds the rescanning that a deeply nested schema can cause.
const maxSchemaDepth = 32

// closed forbids further properties wherever a schema lists some and is silent on that, as the API demands.
func closed(schema rawjson.Value, depth int) rawjson.Value {
	switch {
	case depth > maxSchemaDepth:
	case schema.Kind() == rawjson.List:
		return schema.WithEach(func(item rawjson.Value) rawjson.Value { return closed(item, depth+1) })
	case schema.Kind() == rawjson.Map:
		members := schema.Object()
		for i, member := range members {
			members[i].Value = closed(member.Value, depth+1)
		}
		if members.Get("type").Text() == "object" && !members.Get("properties").Empty() && members.Get("additionalProperties") == nil {
			members.Set("additionalProperties", rawjson.Boolean(false))
		}
		return members.Value()
	}
	return schema
}

func (r *request) translateEffort() {
	effort, asked := efforts[r.Field("reasoning_effort").Text()]
	switch {
	case !asked || r.fields.Get("thinking") != nil:
	case r.Has(noThinking):
		r.dropped = append(r.dropped, "reasoning_effort for this model")
	case forcesCall(r.Request) && !r.Has(choiceInWords):
		r.dropped = append(r.dropped, "reasoning_effort beside a forced tool_choice")
	case r.Has(thinkingByBudget):
		r.fields.Set("thinking", rawjson.Build("type", "enabled", "budget_tokens", effort.budget))
	default:
		r.fields.Set("thinking", rawjson.Build("type", "adaptive", "display", "summarized"))
		r.setOutput("effort", rawjson.Quote(effort.name))
	}
}

// translateSampling sends at most one of temperature and top_p, and neither to a model that thinks.
func (r *request) translateSampling() {
	kind := r.fields.Get("thinking").Get("type").Text()
	refused := r.Has(noSampling) || kind != "" && kind != "disabled"
	if refused && r.fields.Get("top_k") != nil {
		r.fields.Delete("top_k")
		r.dropped = append(r.dropped, "top_k here")
	}
	for _, name := range [...]string{"temperature", "top_p"} {
		switch value := r.Field(name); {
		case value == nil || value.Float() >= 1: // the default, which is also the highest
		case refused:
			r.dropped = append(r.dropped, name+" here")
		default:
			r.fields.Set(name, value)
			refused = true
		}
	}
}
