package responses

import (
	"slices"

	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
	"toolgate/internal/upstream/codec"
)

var (
	// Fields of a chat request that the Responses API lacks. Without the first
	// kind the answer would have another shape; the second kind only steers it.
	shapingFields  = []string{"functions", "audio", "logprobs", "web_search_options"}
	steeringFields = []string{"stop", "seed", "frequency_penalty", "presence_penalty", "logit_bias", "prediction"}

	// translatedFields have another name or form there, or no meaning.
	translatedFields = []string{"max_tokens", "max_completion_tokens", "n_predict", "n", "stream_options", "tool_choice", "response_format",
		"reasoning_effort", "reasoning", "verbosity", "modalities", "function_call", "top_logprobs", "store",
		"input", "text", "include", "max_output_tokens", "previous_response_id", "conversation", "prompt", "background"}
)

// check refuses what the API cannot express, and names the hints that it has no place for.
func check(call codec.Call) (dropped []string, err error) {
	if call.API() == chat.Responses {
		return nil, nil
	}
	if call.N > 1 {
		return nil, chat.Invalid("n", "%s is served through the Responses API, which gives one choice; leave out n.", call.Model)
	}
	for _, name := range shapingFields {
		if value := call.Field(name); value != nil && string(value) != "false" {
			return nil, chat.Responses.Lacks(call.Model, name)
		}
	}
	for _, name := range steeringFields {
		if value := call.Field(name); !value.Empty() && string(value) != "0" {
			dropped = append(dropped, name)
		}
	}
	return dropped, nil
}

// countedFields are all that the count route takes besides the model, the input and the tools.
var countedFields = []string{"instructions", "tool_choice", "parallel_tool_calls", "reasoning", "text", "truncation", "personality"}

// appendRequest appends the call as a request. Nothing is stored at the vendor, where every key would share it.
func appendRequest(dst []byte, call codec.Call) []byte {
	var fields rawjson.Object
	if call.API() == chat.Responses {
		fields = ownFields(call)
	} else {
		fields = fieldsFromChat(call)
	}
	fields.Set("store", rawjson.Boolean(false))
	fields.Set("include", include(fields.Get("include"), !call.Has(noEncryptedReasoning)))
	fields.Delete("tools")
	if call.MaxOutput > 0 {
		fields.Set("max_output_tokens", rawjson.Int(max(call.MaxOutput, 16))) // the least that it takes
	}

	dst = append(rawjson.AppendQuote(append(dst, `{"model":`...), call.Model), `,"input":[`...)
	in := &input{call: call, json: dst, seen: map[string]rawjson.Object{}, callTypes: map[string]string{}}
	if len(call.Tools) > call.OwnTools {
		in.add(slices.Collect(fields.Get("input").Items())...) // items that declare the client's tools
	}
	fields.Delete("input")
	for _, m := range call.Messages {
		in.addMessage(m)
	}
	if in.instructions != nil {
		fields.Set("instructions", in.instructions)
	}
	if call.Count {
		fields = slices.DeleteFunc(fields, func(m rawjson.Member) bool { return !slices.Contains(countedFields, m.Name) })
	}
	in.json = append(in.json, ']')
	if list := tools(call); len(list) > 0 {
		in.json = rawjson.AppendArray(rawjson.AppendName(in.json, "tools"), list)
	}
	return append(fields.AppendMembers(in.json), '}')
}

// ownFields are the client's own, but for what the proxy has changed.
func ownFields(call codec.Call) rawjson.Object {
	fields := slices.Clone(call.Source.Fields)
	fields.Delete("stream")
	if call.Stream {
		fields.Set("stream", rawjson.Boolean(true))
	} else {
		fields.Delete("stream_options")
	}
	if call.Changed("tool_choice") {
		fields.Set("tool_choice", responsesToolChoice(call.Field("tool_choice")))
	}
	if call.Changed("parallel_tool_calls") {
		fields.Set("parallel_tool_calls", call.Field("parallel_tool_calls"))
	}
	if call.Changed("response_format") {
		fields.Set("text", fields.Get("text").With("format", unnest(call.Field("response_format"))).Or(nil))
	}
	return fields
}

func fieldsFromChat(call codec.Call) rawjson.Object {
	fields := slices.Clone(call.Fields())
	fields.Delete(slices.Concat(translatedFields, shapingFields, steeringFields)...)
	fields.Set("tool_choice", responsesToolChoice(call.Field("tool_choice")))
	reasoning := call.Field("reasoning")
	if effort := call.Field("reasoning_effort"); effort != nil {
		reasoning = reasoning.With("effort", effort)
	}
	fields.Set("reasoning", reasoning)
	fields.Set("text", rawjson.Build("format", unnest(call.Field("response_format")), "verbosity", call.Field("verbosity")).Or(nil))
	return fields
}

// include adds to the client's list, or takes from it, what lets the next round go on from this one's reasoning.
func include(list rawjson.Value, encrypted bool) rawjson.Value {
	const name = "reasoning.encrypted_content"
	names := slices.DeleteFunc(slices.Collect(list.Items()), func(v rawjson.Value) bool { return v.Text() == name })
	if encrypted {
		names = append(names, rawjson.Quote(name))
	}
	return rawjson.Array(names...).Or(nil)
}

// tools returns the definitions of the tools. A tool of this API's client has no
// Native if it was declared in an item, or in the namespace of the one before it.
func tools(call codec.Call) []rawjson.Value {
	list := make([]rawjson.Value, 0, len(call.Tools))
	for i, tool := range call.Tools {
		switch clients := i < len(call.Tools)-call.OwnTools; {
		case clients && call.API() == chat.Responses:
			if tool.Native != nil {
				list = append(list, tool.Native)
			}
		case tool.Raw != nil:
			list = append(list, tool.In(chat.Responses, responsesTool))
		}
	}
	return list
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
		tool.Set("strict", tool.Get("strict").Or(rawjson.Boolean(false))) // there, strict is the default
		tool.Set("parameters", tool.Get("parameters").Or(rawjson.Value(`{"type":"object","properties":{}}`)))
	}
	tool.Set("format", unnest(tool.Get("format")))
	return tool.Value()
}

func responsesToolChoice(choice rawjson.Value) rawjson.Value {
	choice = unnest(choice)
	if allowed := choice.Get("tools"); allowed.First() != nil {
		return choice.With("tools", allowed.WithEach(unnest))
	}
	return choice
}
