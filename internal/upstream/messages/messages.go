// Package messages is the codec of Anthropic's Messages API.
//
// A native item of this API is a whole message, or one block of a message that
// became several in the inner form. The system text may also be a string.
package messages

import (
	"slices"
	"strings"

	"toolgate/internal/chat"
	"toolgate/internal/upstream/codec"
)

// The lessons. Those on models change only what the codec has translated: a
// client of this API reads the refusal itself.
const (
	thinkingByBudget = "thinking has a budget"
	noThinking       = "no thinking"
	noSampling       = "no temperature"
	formatInWords    = "the JSON format is given in words"
	choiceInWords    = "a forced call is asked for in words"
	staleThinking    = "thinking from a changed history is dropped"
	noMarks          = "no cache marks"
)

var protocol = codec.Protocol{
	API: chat.Messages, Route: "messages", CountRoute: "messages/count_tokens",
	KeyHeader: "X-Api-Key", Header: map[string]string{"Anthropic-Version": "2023-06-01"},
	DefaultCap: 32000,
	Auto:       func(server codec.Server, _ chat.API) bool { return server.Host == "api.anthropic.com" },
	Lessons: []codec.Lesson{
		{Name: staleThinking, Once: true, Says: [][]string{{"prefix_mismatch_behavior"}}},
		{Name: choiceInWords, When: translatedForcing, Says: [][]string{{"tool_choice"}, {"not support", "not compatible"}}},
		{Name: thinkingByBudget, When: translated("reasoning_effort"), Says: [][]string{{"adaptive", "effort"}, refusalWords}},
		{Name: noThinking, When: translated("reasoning_effort"), Says: [][]string{{"thinking"}, refusalWords}},
		{Name: noSampling, When: translated("temperature", "top_p", "top_k"), Says: [][]string{{"temperature", "top_p", "top_k"}, {"deprecated", "not supported"}}},
		{Name: formatInWords, Once: true, When: translated("response_format"), Says: [][]string{{"output_config", "output format", "output_format", "schema is too complex"}}},
		{Name: noMarks, Once: true, Says: [][]string{{"cache_control"}}},
	},
}

var refusalWords = []string{"not support", "not permitted", "does not match"}

// translated matches a request of another API that has one of the fields.
func translated(names ...string) func(*chat.Request) bool {
	return func(r *chat.Request) bool {
		return r.API() != chat.Messages && slices.ContainsFunc(names, func(name string) bool { return r.Field(name) != nil })
	}
}

func translatedForcing(r *chat.Request) bool { return r.API() != chat.Messages && forcesCall(r) }

func forcesCall(r *chat.Request) bool {
	return r.ToolChoice.Mode == "required" || r.ToolChoice.Mode == "function"
}

// Codec implements codec.Codec.
type Codec struct{}

// Protocol implements codec.Codec.
func (Codec) Protocol() *codec.Protocol { return &protocol }

// Encode implements codec.Codec.
func (Codec) Encode(call codec.Call) (codec.Encoding, error) {
	r, err := newRequest(call)
	if err != nil {
		return codec.Encoding{}, err
	}
	encoding := codec.Encoding{Append: r.appendJSON, Dropped: r.dropped}
	if call.Has(staleThinking) {
		encoding.Header = withBeta(call, "thinking-binding-controls-2026-08-01")
	}
	return encoding, nil
}

func withBeta(call codec.Call, beta string) map[string][]string {
	const name = "Anthropic-Beta"
	betas := []string{beta}
	if call.API() == chat.Messages {
		betas = append(betas, call.Source.Header[name]...)
	}
	return map[string][]string{name: {strings.Join(betas, ",")}}
}

// NewDecoder implements codec.Codec.
func (Codec) NewDecoder(call codec.Call, assembler *chat.Assembler) codec.Decoder {
	return &decoder{assembler: assembler, relays: call.API() == chat.Messages, holdsCalls: call.OwnTools > 0}
}
