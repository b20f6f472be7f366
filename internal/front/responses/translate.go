package responses

import (
	"slices"

	"toolgate/internal/chat"
	"toolgate/internal/chat/item"
	"toolgate/internal/history"
	"toolgate/internal/rawjson"
)

// terms are what a translation must know of its caller.
type terms struct {
	open bool // ids of the vendor's may pass
	// vendorRuns returns why the upstream cannot run a hosted tool for this key, or "". It may be nil.
	vendorRuns func(tool rawjson.Value) string
	// eager is a client that offers hosted tools of its own accord. It is better served without them than refused.
	eager bool
}

// A translation is a request in the inner form, with all that the answer needs to be put back.
type translation struct {
	terms
	*chat.Request

	clientTools map[string]item.Tool // by their names in the inner form
	hosted      hosted
	exclusive   bool // the model may call only what tool_choice lists
	notices     []string
	approvals   bool        // the client has declared that it answers approval requests
	compact     bool        // the request ends in a compaction_trigger
	resumed     history.Ref // the turn that a compaction item stands for
}

func newTranslation(model string, source *chat.Source, with terms) *translation {
	return &translation{terms: with, Request: &chat.Request{Model: model, Source: source}, clientTools: map[string]item.Tool{}}
}

// translate turns a request into the inner form. earlier are the items that it continues.
func translate(r *request, earlier []entry, with terms) (*translation, error) {
	source := &chat.Source{API: chat.Responses}
	fields, err := translateFields(r, source, with.open)
	if err != nil {
		return nil, err
	}
	t := newTranslation(r.model, source, with)
	if err := t.addTools(r.fields.Get("tools"), true); err != nil {
		return nil, err
	}
	if err := t.addInput(r, earlier); err != nil {
		return nil, err
	}
	choice, err := t.chooseTools(r.fields.Get("tool_choice"))
	if err != nil {
		return nil, err
	}
	fields.Set("tool_choice", choice)
	if len(t.Tools) == 0 {
		fields.Delete("parallel_tool_calls") // chat refuses it in a request that turns out to have no tools
	}
	whole := chat.NewRequest(r.model, fields, source)
	whole.Messages, whole.Tools, t.Request = t.Messages, t.Tools, whole
	if t.hosted.any() {
		t.Set("tool_choice", choice) // the client's own may name what no upstream is offered
	}
	if t.compact {
		t.askForSummary()
	}
	return t, nil
}

// checkItems refuses what would make every later request of a conversation fail.
func checkItems(items []entry, open bool) error {
	in := inputReader{translation: newTranslation("", &chat.Source{}, terms{open: open})}
	for i, e := range items {
		if err := in.add(e); err != nil {
			return within("items", i, err)
		}
	}
	return nil
}

var (
	// servedFields are the proxy's own business, and go to no upstream.
	servedFields = []string{"model", "instructions", "tools", "store", "background", "background_options", "previous_response_id", "conversation"}
	// sharedFields are the same in chat completions, at OpenAI or on the servers that add them.
	sharedFields = []string{"stream", "temperature", "top_p", "user", "safety_identifier", "service_tier", "parallel_tool_calls",
		"frequency_penalty", "presence_penalty", "seed", "stop", "top_k", "min_p", "repetition_penalty", "chat_template_kwargs", "provider"}
	// quietFields need nothing of a chat upstream.
	quietFields = []string{"tool_choice", "include", "metadata", "stream_options", "truncation", "client_metadata", "max_tool_calls"}
)

// translateFields returns the top-level fields in the inner form, and notes in source those of its own API.
func translateFields(r *request, source *chat.Source, open bool) (rawjson.Object, error) {
	inner := make(rawjson.Object, 0, len(r.fields)+2)
	source.Fields = make(rawjson.Object, 0, len(r.fields))
	for _, field := range r.fields {
		switch name, value := field.Name, field.Value; {
		case slices.Contains(servedFields, name):
			continue
		case slices.Contains(sharedFields, name):
			inner = append(inner, field)
		case slices.Contains(quietFields, name):
		case name == "max_output_tokens":
			inner.Set("max_tokens", rawjson.Int(value.Int()))
		case name == "reasoning":
			inner.Set("reasoning_effort", value.Get("effort").Or(nil))
		case name == "text":
			inner.Set("response_format", chatFormat(value.Get("format")))
			inner.Set("verbosity", value.Get("verbosity").Or(nil))
		case !open && (name == "prompt" || findVendorData(value) != ""):
			return nil, faultf(name, sharedAccount)
		case name == "prompt" || name == "moderation" || name == "top_logprobs" && value.Int() > 0:
			source.Need(name)
		case name != "top_logprobs":
			source.Hint(name)
		}
		source.Fields = append(source.Fields, field)
	}
	return inner, nil
}

func chatFormat(format rawjson.Value) rawjson.Value {
	switch kind := format.Get("type").Text(); kind {
	case "", "text":
		return nil
	case "json_schema":
		return rawjson.Build("type", kind, kind, format.With("type", nil))
	}
	return format
}
