package responses

import (
	"slices"

	"toolgate/internal/chat/item"
	"toolgate/internal/rawjson"
)

// withDefaults adds what the SDKs require of an item, and servers and clients leave out.
func withDefaults(it rawjson.Object) rawjson.Object {
	it = slices.Clone(it)
	kind := item.Type(it)
	fill(&it, "type", rawjson.Quote(kind))
	switch {
	case kind == item.Message:
		fill(&it, "role", assistant)
		fill(&it, "status", completed)
		it.Set("content", fullParts(it.Get("content"), it.Get("role").Text()))
	case kind == item.Reasoning:
		fill(&it, "summary", emptyList)
	case it.Get("call_id") != nil:
		fill(&it, "status", completed)
	}
	return it
}

func fullParts(content rawjson.Value, role string) rawjson.Value {
	switch {
	case content.Kind() == rawjson.String && role == "assistant":
		return rawjson.Array(textPart.part(content))
	case content.Kind() == rawjson.String:
		return rawjson.Array(rawjson.Build("type", "input_text", "text", content))
	}
	return content.WithEach(fullPart)
}

func fullPart(raw rawjson.Value) rawjson.Value {
	switch kind := raw.Get("type").Text(); {
	case raw.Kind() != rawjson.Map:
		return rawjson.Build()
	case kind == textPart.kind && raw.Get("annotations").Kind() == rawjson.None:
		return raw.With("annotations", emptyList)
	case kind == "input_image" && raw.Get("detail").Kind() == rawjson.None:
		return raw.With("detail", rawjson.Quote("auto"))
	}
	return raw
}

// fill sets a member that is missing or null.
func fill(o *rawjson.Object, name string, value rawjson.Value) {
	if o.Get(name).Kind() == rawjson.None {
		o.Set(name, value)
	}
}
