package chat

import (
	"bytes"
	"sync"

	"toolgate/internal/rawjson"
)

// A Tool is one element of a request's tools.
type Tool struct {
	Name string // empty for a kind of tool that has none
	Raw  []byte // nil for a tool that only its own API can express

	// Native is the tool as the client declared it, in the API of the request's Source, or nil.
	Native rawjson.Value

	translations *translations
}

type translations struct {
	of    []byte
	byAPI sync.Map
}

// SharedTool returns a tool that many requests will carry, and so keeps its translations.
func SharedTool(name string, raw []byte) Tool {
	return Tool{Name: name, Raw: raw, translations: &translations{of: raw}}
}

// In returns what translate, which must be the same for each use of an API, makes of Raw.
func (t Tool) In(api API, translate func(rawjson.Value) rawjson.Value) rawjson.Value {
	kept := t.translations
	if kept == nil || !bytes.Equal(kept.of, t.Raw) { // a lesson may have rewritten it
		return translate(t.Raw)
	}
	translated, ok := kept.byAPI.Load(api)
	if !ok {
		translated = translate(t.Raw)
		kept.byAPI.Store(api, translated)
	}
	return translated.(rawjson.Value)
}
