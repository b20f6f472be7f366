package chat

import (
	"strings"

	"toolgate/internal/rawjson"
)

// An API is a protocol that clients or upstreams speak, by its name in the config.
type API string

// The APIs. Completions is also the inner form, so nothing is ever native to it.
const (
	Completions API = "chat"
	Responses   API = "responses"
	Messages    API = "messages"
)

// Title returns the API's name for people.
func (a API) Title() string {
	if a == Completions {
		return "chat completions API"
	}
	return strings.ToUpper(string(a[:1])) + string(a[1:]) + " API"
}

// Native is what a Message was made from: items or blocks of another API. A
// codec of that API sends them in the message's place, so that nothing is lost
// in translation. No other codec sees them, and no fingerprint depends on them.
type Native struct {
	API   API
	Items []rawjson.Value // never changed in place

	// More is text that WithMoreText has added since. It follows the items.
	More string
	// Edited says that an assistant's text or calls have changed since, so they
	// must come from the message, and only the rest, such as signed reasoning,
	// from the items. Any other message loses its Native when it is edited.
	Edited bool

	plain bool
}

// WithNative returns the message with the items that it was made from.
func (m Message) WithNative(api API, items ...rawjson.Value) Message {
	m.native = &Native{API: api, Items: items}
	return m
}

// Native returns what the message was made from, if that was of the given API. Otherwise it has no Items.
func (m Message) Native(api API) Native {
	if m.native == nil || m.native.API != api {
		return Native{}
	}
	return *m.native
}

// NativeItems returns what the message was made from, of whichever API.
func (m Message) NativeItems() []rawjson.Value {
	if m.native == nil {
		return nil
	}
	return m.native.Items
}

// HasNative reports whether the message was made from another API's items.
func (m Message) HasNative() bool { return m.native != nil }

// WithoutNative returns the message in the inner form alone.
func (m Message) WithoutNative() Message {
	m.native = nil
	return m
}

// edited returns the message that takes m's place.
func (m Message) edited(raw []byte) Message {
	next := newMessage(raw)
	if m.native != nil && m.Role == "assistant" {
		next.native = &Native{API: m.native.API, Items: m.native.Items, Edited: true}
	}
	return next
}

func (n *Native) size() int {
	if n == nil {
		return 0
	}
	size := len(n.More)
	for _, item := range n.Items {
		size += len(item)
	}
	return size
}

// A Verbatim is a piece of an upstream's answer as it came.
type Verbatim struct {
	API  API
	JSON rawjson.Value
}

// Of returns the JSON if it is of the given API, else nil.
func (v Verbatim) Of(api API) rawjson.Value {
	if v.API != api {
		return nil
	}
	return v.JSON
}

// Lacks refuses a request for a model that is served through the API, for want of the named feature.
func (a API) Lacks(model, name string) error {
	return Invalid(name, "%s is served through the %s, which has no %s; leave it out.", model, a.Title(), name)
}
