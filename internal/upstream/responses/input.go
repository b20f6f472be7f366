package responses

import (
	"cmp"
	"slices"

	"toolgate/internal/chat"
	"toolgate/internal/chat/item"
	"toolgate/internal/rawjson"
	"toolgate/internal/upstream/codec"
)

// An input is a request's list of items while it is written.
type input struct {
	call codec.Call
	json []byte

	instructions rawjson.Value

	seen      map[string]rawjson.Object // by id
	callTypes map[string]string         // by call id
}

func (in *input) add(items ...rawjson.Value) {
	for _, it := range items {
		in.json = append(rawjson.AppendComma(in.json), it...)
	}
}

// addMessage adds the items that a message was made from, or else makes them.
func (in *input) addMessage(m chat.Message) {
	switch native := m.Native(chat.Responses); {
	case native.Items != nil && m.IsPlain():
		in.add(m.Raw)
	case m.Role == "assistant":
		in.addAnswer(in.answerItems(m, native))
	case m.Role == "tool" && !in.answersAsItCame(m, native):
		in.add(result(in.callTypes[m.CallID()], m))
	case native.Items == nil:
		in.add(rawjson.Build("role", m.Role, "content", content(m)))
	default:
		in.addNative(m, native)
	}
}

// answersAsItCame reports whether a result's own item will do. It will not if
// its call has lost its item, and went as a function's whatever it was.
func (in *input) answersAsItCame(m chat.Message, native chat.Native) bool {
	if native.Items == nil || native.More != "" {
		return false
	}
	return in.callTypes[m.CallID()] != item.FunctionCall || native.Items[0].Get("type").Text() == "function_call_output"
}

// addNative adds the items of any message but an assistant's. A string among them stands for the field instructions.
func (in *input) addNative(m chat.Message, native chat.Native) {
	items := native.Items
	if items[0].Kind() == rawjson.String {
		if len(items) == 1 {
			in.instructions = m.Content()
			return
		}
		in.instructions, items = items[0], items[1:]
	}
	in.add(items...)
	if native.More != "" {
		in.add(rawjson.Build("role", items[0].Get("role").Or(rawjson.Quote(m.Role)), "content", native.More))
	}
}

// addAnswer adds an assistant's items, of which a nil one has been removed.
//
// The vendor takes reasoning only with the very item that followed it, and an
// item under its id only with the reasoning before it. So where either cannot
// be sent, the reasoning stays out and what follows loses its id.
func (in *input) addAnswer(items []rawjson.Object) {
	var reasoning []rawjson.Value // waiting for its follower
	orphaned := false
	for _, it := range items {
		it = in.noteSeen(it)
		switch kind := item.Type(it); {
		case it == nil:
			orphaned, reasoning = orphaned || reasoning != nil, nil
		case kind == item.Reasoning && !in.replayable(it):
			orphaned, reasoning = true, nil
		case kind == item.Reasoning:
			orphaned, reasoning = false, append(reasoning, it.Value())
		default:
			if orphaned && (kind == item.Message || kind == item.FunctionCall || kind == item.CustomCall) {
				it.Delete("id")
			}
			in.add(append(reasoning, it.Value())...)
			in.callTypes[it.Get("call_id").Text()], reasoning = kind, nil
		}
	}
}

// noteSeen notes an item and returns it, or nil if it was there before: a streaming
// client has seen the words of a hidden round, and sends them again. An item that
// has an earlier one's id but other words loses that id.
func (in *input) noteSeen(it rawjson.Object) rawjson.Object {
	id := it.Get("id").Text()
	switch earlier, seen := in.seen[id]; {
	case id == "" || it.Get("call_id") != nil:
	case !seen:
		in.seen[id] = it
	case item.Type(it) == item.Message && item.Text(earlier) != item.Text(it):
		it.Delete("id")
	default:
		return nil
	}
	return it
}

// replayable reports whether reasoning stands on its own. With only an id, the
// vendor would look for it among what anyone has stored under the operator's key.
func (in *input) replayable(reasoning rawjson.Object) bool {
	return !reasoning.Get("encrypted_content").Or(reasoning.Get("content")).Empty() && !in.call.Has(foreignReasoning)
}

// answerItems returns an assistant's items. Where the message has been edited,
// those that it no longer has are nil, and what is new in it comes last.
func (in *input) answerItems(m chat.Message, native chat.Native) []rawjson.Object {
	items := make([]rawjson.Object, len(native.Items))
	for i, raw := range native.Items {
		items[i] = raw.Object()
	}
	if native.Items != nil && !native.Edited && native.More == "" {
		return items
	}
	// Format 1 kept only the reasoning, and an empty message for the phase.
	phase := m.Field("phase")
	items = slices.DeleteFunc(items, func(it rawjson.Object) bool {
		phase = it.Get("phase").Or(phase)
		return item.Type(it) == item.Message && it.Get("content") == nil
	})
	if text := m.Text(); !says(items, text) {
		for i, it := range items {
			if item.Type(it) == item.Message {
				items[i] = nil
			}
		}
		if text != "" || !m.HasCalls() {
			items = append(items, rawjson.Build("role", "assistant", "content", text, "phase", in.phase(m, phase)).Object())
		}
	}
	return withCalls(items, m.Calls())
}

// says reports whether there are messages among the items, and they say text.
func says(items []rawjson.Object, text string) bool {
	var said []byte
	for _, it := range items {
		if item.Type(it) == item.Message {
			said = append(said, item.Text(it)...)
		}
	}
	return len(said) > 0 && string(said) == text
}

// phase tells the model which of its messages were answers. Without it, it may take narration for one and stop early.
func (in *input) phase(m chat.Message, known rawjson.Value) rawjson.Value {
	switch {
	case in.call.Has(noPhase):
		return nil
	case !known.Empty():
		return known
	case m.HasCalls():
		return rawjson.Quote("commentary")
	}
	return rawjson.Quote("final_answer")
}

// withCalls makes the calls among the items those of the list.
func withCalls(items []rawjson.Object, calls []chat.Call) []rawjson.Object {
	for i, it := range items {
		old, isCall := item.ReadCall(it)
		if !isCall {
			continue
		}
		at := slices.IndexFunc(calls, func(call chat.Call) bool { return call.ID == old.ID })
		if at < 0 {
			items[i] = nil
			continue
		}
		if call := calls[at]; item.Type(it) == item.FunctionCall {
			items[i].Set("arguments", rawjson.Quote(call.Arguments))
			if call.Name != old.Name {
				items[i].Set("name", rawjson.Quote(call.Name))
			}
		}
		calls = slices.Delete(calls, at, at+1)
	}
	for _, call := range calls {
		kind, member := item.FunctionCall, "arguments"
		if call.IsCustom() {
			kind, member = item.CustomCall, "input"
		}
		items = append(items, rawjson.Build("type", kind, "call_id", call.ID, "name", call.Name, member, call.Arguments).Object())
	}
	return items
}

// result returns the item that answers a call of the given type.
func result(callType string, m chat.Message) rawjson.Value {
	it := rawjson.Build("type", cmp.Or(callType, item.FunctionCall)+"_output", "call_id", m.CallID(), "output", content(m))
	switch callType {
	case "shell_call":
		return it.With("output", rawjson.Array(rawjson.Build("stdout", m.Text(), "stderr", "", "outcome", rawjson.Build("type", "exit", "exit_code", 0))))
	case "apply_patch_call":
		return it.With("status", rawjson.Quote("completed"))
	}
	return it
}

func content(m chat.Message) rawjson.Value {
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
	var converted rawjson.Value
	switch part.Type {
	case "text":
		converted = rawjson.Build("type", "input_text", "text", part.Raw.Get("text"))
	case "image_url":
		image := part.Raw.Get("image_url")
		converted = rawjson.Build("type", "input_image", "image_url", image.Get("url").Or(image), "detail", image.Get("detail").Or(rawjson.Quote("auto")))
	case "file":
		converted = unnest(part.Raw).With("type", rawjson.Quote("input_file"))
	default:
		return part.Raw
	}
	if mark := part.Raw.Get("prompt_cache_breakpoint"); mark != nil {
		return converted.With("prompt_cache_breakpoint", mark)
	}
	return converted
}
