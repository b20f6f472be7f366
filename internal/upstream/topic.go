package upstream

import (
	"hash/maphash"
	"math/bits"
	"slices"
	"strings"

	"toolgate/internal/chat"
)

// A topic is what a lesson holds for: requests of one kind to one model at one upstream.
type topic struct {
	upstream, model string
	kind            uint64 // 0 for all requests
}

// general returns the topic of all requests to the model.
func (t topic) general() topic { return topic{upstream: t.upstream, model: t.model} }

var seed = maphash.MakeSeed()

// passingFields differ from one request to the next, and are no cause of a refusal
// that teaches anything. Streaming, the cap and the choice of tools count in another form.
var passingFields = []string{
	"user", "safety_identifier", "metadata", "client_metadata", "prompt_cache_key", "session_id", "seed",
	"instructions", "previous_response_id", "conversation", "container",
	"stream", "stream_options", "max_tokens", "max_completion_tokens", "max_output_tokens", "tool_choice",
}

// optionsOf hashes a request's options in any order. It is 0 if there are none.
func optionsOf(r *chat.Request) (sum uint64) {
	add := func(name string, value []byte) {
		if !slices.Contains(passingFields, name) {
			sum += maphash.Comparable(seed, [2]uint64{maphash.String(seed, name), maphash.Bytes(seed, value)})
		}
	}
	for _, field := range r.Fields() {
		add(field.Name, field.Value)
	}
	if r.Source == nil {
		return sum
	}
	for _, field := range r.Source.Fields {
		add(field.Name, field.Value)
	}
	for name, values := range r.Source.Header {
		add(name, []byte(strings.Join(values, ",")))
	}
	return sum
}

// kindOf hashes all in a call that a refusal may be due to, so that what one request
// provokes, such as a provider without tools, changes nothing for those unlike
// it. The key stands for the messages, and for the proxy's tools.
func (e *endpoint) kindOf(call Call, options uint64) uint64 {
	r := call.Request
	var h maphash.Hash
	h.SetSeed(seed)
	for _, tool := range r.Tools[:len(r.Tools)-call.OwnTools] {
		_, _ = h.Write(tool.Native.Or(tool.Raw))
	}
	if e.takesToken(call.Caller) {
		_, _ = h.WriteString(call.CallerToken)
	}
	maphash.WriteComparable(&h, struct {
		key                         string
		api                         chat.API
		options                     uint64
		capDigits                   int
		stream, forced, attachments bool
	}{call.KeyName, r.API(), options, bits.Len(uint(r.MaxOutput)), r.Stream, forcesTools(r), hasAttachments(r)})
	return h.Sum64()
}

// serverFields make a gateway choose another server or model, whose window may be another.
var serverFields = []string{"provider", "providerOptions", "models", "route", "preset", "fallbacks", "plugins", "transforms", "options", "num_ctx", "service_tier"}

func choosesServer(r *chat.Request) bool {
	return slices.ContainsFunc(serverFields, func(name string) bool {
		return r.Field(name) != nil || r.Source != nil && r.Source.Fields.Get(name) != nil
	})
}

func forcesTools(r *chat.Request) bool {
	mode := r.ToolChoice.Mode
	return mode != "" && mode != "auto" && mode != "none"
}
