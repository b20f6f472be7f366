// Package responses is the codec of OpenAI's Responses API.
package responses

import (
	"toolgate/internal/chat"
	"toolgate/internal/upstream/codec"
)

const noEncryptedReasoning = "no encrypted reasoning"

var protocol = codec.Protocol{
	API: chat.Responses, Route: "responses", KeyHeader: "Authorization", KeyPrefix: "Bearer ",
	Auto: func(server codec.Server, client chat.API) bool {
		return client == chat.Responses && (server.Host == "api.openai.com" || server.Azure)
	},
	Lessons: []codec.Lesson{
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
func (Codec) NewDecoder(_ codec.Call, assembler *chat.Assembler) codec.Decoder {
	return &decoder{assembler: assembler}
}
