package upstream

import (
	"slices"

	"toolgate/internal/rawjson"
)

var identifier = pattern(`\$?[A-Za-z_]\w*`)

const maxRefusedFields = 16

// noteRefusedFields takes each word of the error that is an optional field of an assistant's message or call.
func noteRefusedFields(d *dialect, p *plan, f *failure) bool {
	present := map[string]bool{}
	for _, m := range p.Messages {
		if m.Role != "assistant" {
			continue
		}
		objects := slices.AppendSeq([]rawjson.Value{m.Raw}, m.Field("tool_calls").Items())
		for _, object := range objects {
			for name := range object.Members() {
				present[string(name)] = true
			}
		}
	}
	essential := []string{"role", "content", "tool_calls", "function_call", "id", "type", "function", "custom", "name"}
	before := len(d.refusedFields)
	for _, word := range identifier().FindAllString(f.message+" "+f.param, -1) {
		if present[word] && !slices.Contains(essential, word) && !slices.Contains(d.refusedFields, word) && len(d.refusedFields) < maxRefusedFields {
			d.refusedFields = append(slices.Clip(d.refusedFields), word)
		}
	}
	return len(d.refusedFields) > before
}

// steeringOptions are fields that a front may fill in, and that do not change what a request means.
var steeringOptions = []string{"reasoning_effort", "verbosity", "parallel_tool_calls", "prompt_cache_key", "prompt_cache_retention", "safety_identifier", "user", "metadata", "store", "top_k"}

// noteRefusedOptions takes each word of the error that is such a field of the request.
func noteRefusedOptions(d *dialect, p *plan, f *failure) bool {
	words, before := identifier().FindAllString(f.message+" "+f.param, -1), len(d.refusedOptions)
	if f.says("reasoning.effort", "reasoning effort", "support thinking") {
		words = append(words, "reasoning_effort")
	}
	for _, name := range steeringOptions {
		if p.Field(name) != nil && slices.Contains(words, name) {
			d.refusedOptions = append(slices.Clip(d.refusedOptions), name)
		}
	}
	return len(d.refusedOptions) > before
}
