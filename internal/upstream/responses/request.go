package responses

import (
	"slices"

	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
	"toolgate/internal/upstream/codec"
)

var (
	no = rawjson.Value("false")

	// Fields of a chat request that the Responses API lacks. Without the first
	// kind the answer would have another shape; the second kind only steers it.
	shapingFields  = []string{"functions", "audio", "logprobs", "web_search_options"}
	steeringFields = []string{"stop", "seed", "frequency_penalty", "presence_penalty", "logit_bias", "prediction"}

	// translatedFields have another name or form there, or no meaning.
	translatedFields = []string{"max_tokens", "max_completion_tokens", "n_predict", "n", "stream_options", "tool_choice", "response_format",
		"reasoning_effort", "reasoning", "verbosity", "modalities", "function_call", "top_logprobs", "store",
		"input", "text", "include", "max_output_tokens", "previous_response_id", "conversation", "prompt", "background"}
)

func check(p codec.Call) (dropped []string, err error) {
	if p.N > 1 {
		return nil, chat.Invalid("n", "%s is served through the Responses API, which gives one choice; leave out n.", p.Model)
	}
	for _, name := range shapingFields {
		if value := p.Field(name); value != nil && string(value) != "false" {
			return nil, chat.Invalid(name, "%s is served through the Responses API, which has no %s; leave it out.", p.Model, name)
		}
	}
	for _, name := range steeringFields {
		if value := p.Field(name); !value.Empty() && string(value) != "0" {
			dropped = append(dropped, name)
		}
	}
	return dropped, nil
}

// appendRequest appends the call as a request to the Responses API. Nothing is stored there.
func appendRequest(dst []byte, p codec.Call) []byte {
	fields := slices.Clone(p.Fields())
	fields.Delete(slices.Concat(translatedFields, shapingFields, steeringFields)...)
	fields.Set("store", no)
	fields.Set("tool_choice", responsesToolChoice(p.Field("tool_choice")))
	if p.MaxOutput > 0 {
		fields.Set("max_output_tokens", rawjson.Int(max(p.MaxOutput, 16))) // the least that it takes
	}
	if !p.Has(noEncryptedReasoning) {
		fields.Set("include", rawjson.Array(rawjson.Quote("reasoning.encrypted_content")))
	}
	reasoning := p.Field("reasoning")
	if effort := p.Field("reasoning_effort"); effort != nil {
		reasoning = reasoning.With("effort", effort)
	}
	fields.Set("reasoning", reasoning)
	fields.Set("text", rawjson.Build("format", unnest(p.Field("response_format")), "verbosity", p.Field("verbosity")).Or(nil))
	if len(p.Tools) > 0 {
		tools := make([]rawjson.Value, len(p.Tools))
		for i, tool := range p.Tools {
			tools[i] = responsesTool(tool.Raw)
		}
		fields.Set("tools", rawjson.Array(tools...))
	}
	dst = append(rawjson.AppendQuote(append(dst, `{"model":`...), p.Model), `,"input":[`...)
	return append(fields.AppendMembers(append(appendItems(dst, p.Messages), ']')), '}')
}

// unnest turns chat's {"type": T, T: {...}} into the flat form of the Responses API.
func unnest(v rawjson.Value) rawjson.Value {
	kind := v.Get("type")
	if inner := v.Get(kind.Text()); inner.Kind() == rawjson.Map {
		return append(rawjson.Object{{Name: "type", Value: kind}}, inner.Object()...).Value()
	}
	return v
}

func responsesTool(raw rawjson.Value) rawjson.Value {
	tool := unnest(raw).Object()
	if tool.Get("type").Text() == "function" {
		tool.Set("strict", tool.Get("strict").Or(no)) // there, strict is the default
		tool.Set("parameters", tool.Get("parameters").Or(rawjson.Value(`{"type":"object","properties":{}}`)))
	}
	tool.Set("format", unnest(tool.Get("format")))
	return tool.Value()
}

func responsesToolChoice(choice rawjson.Value) rawjson.Value {
	choice = unnest(choice)
	var allowed []rawjson.Value
	for tool := range choice.Get("tools").Items() {
		allowed = append(allowed, unnest(tool))
	}
	if allowed != nil {
		return choice.With("tools", rawjson.Array(allowed...))
	}
	return choice
}

func appendItems(dst []byte, messages []chat.Message) []byte {
	add := func(item rawjson.Value) { dst = append(rawjson.AppendComma(dst), item...) }
	callTypes := map[string]string{}
	for _, m := range messages {
		switch m.Role {
		case "assistant":
			for _, item := range assistantItems(m, callTypes) {
				add(item)
			}
		case "tool":
			kind := "function_call_output"
			if callTypes[m.CallID()] == "custom" {
				kind = "custom_tool_call_output"
			}
			add(rawjson.Build("type", kind, "call_id", m.CallID(), "output", inputContent(m)))
		default:
			add(rawjson.Build("role", m.Role, "content", inputContent(m)))
		}
	}
	return dst
}

func assistantItems(m chat.Message, callTypes map[string]string) []rawjson.Value {
	var items []rawjson.Value
	var phase rawjson.Value
	for _, item := range m.Native(chat.Responses).Items {
		// Without its encrypted content, reasoning would refer to something that was not stored.
		if item.Get("type").Text() == "reasoning" && !item.Get("encrypted_content").Empty() {
			items = append(items, item)
		}
		phase = item.Get("phase").Or(phase)
	}
	if text := m.Text(); text != "" || !m.HasCalls() {
		items = append(items, rawjson.Build("role", "assistant", "content", text, "phase", phase))
	}
	for _, call := range m.Calls() {
		if callTypes[call.ID] = "function"; call.IsCustom() {
			callTypes[call.ID] = "custom"
			items = append(items, rawjson.Build("type", "custom_tool_call", "call_id", call.ID, "name", call.Name, "input", call.Arguments))
		} else {
			items = append(items, rawjson.Build("type", "function_call", "call_id", call.ID, "name", call.Name, "arguments", call.Arguments))
		}
	}
	return items
}

func inputContent(m chat.Message) rawjson.Value {
	var parts []rawjson.Value
	for _, part := range m.Parts() {
		parts = append(parts, inputPart(part))
	}
	if parts == nil {
		return m.Content().Or(rawjson.Quote(""))
	}
	return rawjson.Array(parts...)
}

func inputPart(part chat.Part) rawjson.Value {
	switch part.Type {
	case "text":
		return rawjson.Build("type", "input_text", "text", part.Raw.Get("text"))
	case "image_url":
		image := part.Raw.Get("image_url")
		return rawjson.Build("type", "input_image", "image_url", image.Get("url").Or(image), "detail", image.Get("detail").Or(rawjson.Quote("auto")))
	case "file":
		return unnest(part.Raw).With("type", rawjson.Quote("input_file"))
	}
	return part.Raw
}
