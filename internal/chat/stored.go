package chat

import (
	"bytes"
	"slices"

	"toolgate/internal/rawjson"
)

const (
	// nativeField holds a stored message's Native. A client's message may not have it.
	nativeField = "toolgate_native"
	// carriedField is where format 1 kept a Responses upstream's reasoning and phase.
	carriedField = "toolgate_responses"
)

// MarshalJSON returns the stored form: Raw with its Native, or null for the zero Message.
func (m Message) MarshalJSON() ([]byte, error) {
	n := m.native
	if n == nil {
		return rawjson.Value(m.Raw).Or(rawjson.Null), nil
	}
	native := rawjson.Build("api", string(n.API), "items", rawjson.Array(n.Items...), "more", rawjson.Quote(n.More).Or(nil))
	if n.Edited {
		native = native.With("edited", rawjson.Boolean(true))
	}
	return rawjson.Value(m.Raw).With(nativeField, native), nil
}

// UnmarshalJSON reads the stored form of any format, and keeps a copy of it.
func (m *Message) UnmarshalJSON(raw []byte) (err error) {
	if bytes.Equal(raw, rawjson.Null) {
		return nil
	}
	stored := rawjson.Value(bytes.Clone(raw))
	var native *Native
	if bytes.Contains(stored, []byte(`"toolgate_`)) {
		fields := stored.Object()
		native = readNative(fields)
		fields.Delete(nativeField, carriedField)
		stored = fields.Value()
	}
	*m, err = ParseMessage(stored)
	m.native = native
	return err
}

func readNative(message rawjson.Object) *Native {
	if n := message.Get(nativeField); n != nil {
		return &Native{API: API(n.Get("api").Text()), Items: slices.Collect(n.Get("items").Items()), More: n.Get("more").Text(), Edited: n.Get("edited").True()}
	}
	carried := message.Get(carriedField)
	if carried == nil {
		return nil
	}
	items := slices.Collect(carried.Get("reasoning").Items())
	if phase := carried.Get("phase"); phase != nil {
		items = append(items, rawjson.Build("type", "message", "role", "assistant", "phase", phase))
	}
	return &Native{API: Responses, Items: items, Edited: true}
}
