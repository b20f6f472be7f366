// Package responses is the codec of OpenAI's Responses API.
package responses

import (
	"toolgate/internal/chat"
	"toolgate/internal/upstream/codec"
)

// The protocol's lessons.
const (
	foreignReasoning     = "the history has another vendor's reasoning"
	noEncryptedReasoning = "no encrypted reasoning"
	noPhase              = "no phase on messages"
)

var protocol = codec.Protocol{
	API: chat.Responses, Route: "responses", CountRoute: "responses/input_tokens", KeyHeader: "Authorization", KeyPrefix: "Bearer ",
	Auto: func(server codec.Server, client chat.API) bool { return client == chat.Responses && server.OpenAI() },
	Lessons: []codec.Lesson{
		{Name: foreignReasoning, Says: [][]string{{"invalid_encrypted_content", "could not be verified", "could not be decrypted"}}, Once: true},
		{Name: noPhase, Says: [][]string{{"phase"}, {"unknown", "unsupported", "not supported", "extra", "unrecognized", "unexpected"}}},
		{Name: noEncryptedReasoning, Says: [][]string{{"encrypted"}, {"not supported", "unsupported", "include"}}},
	},
}

// Codec implements codec.Codec.
type Codec struct{}

// Protocol implements codec.Codec.
func (Codec) Protocol() *codec.Protocol { return &protocol }

// Encode implements codec.Codec.
func (Codec) Encode(call codec.Call) (codec.Encoding, error) {
	dropped, err := check(call)
	return codec.Encoding{Dropped: dropped, Append: func(dst []byte) []byte { return appendRequest(dst, call) }}, err
}

// NewDecoder implements codec.Codec.
func (Codec) NewDecoder(call codec.Call, assembler *chat.Assembler) codec.Decoder {
	return &decoder{assembler: assembler, client: call.API()}
}
