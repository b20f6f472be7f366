// Package completions is the codec of OpenAI's chat completions. That is the
// inner form too, so there is little to translate.
package completions

import (
	"strings"

	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
	"toolgate/internal/upstream/cachemark"
	"toolgate/internal/upstream/codec"
)

const noStreamOptions = "no stream_options"

var protocol = codec.Protocol{
	API: chat.Completions, Route: "chat/completions", KeyHeader: "Authorization", KeyPrefix: "Bearer ", TextResults: true,
	Lessons: []codec.Lesson{
		{Name: noStreamOptions, Says: [][]string{{"stream_options", "include_usage"}}, When: func(r *chat.Request) bool { return r.Stream }},
		{Name: noMarks, Says: [][]string{{cachemark.Field}}, When: func(r *chat.Request) bool { return strings.Contains(r.Model, "claude") }, Once: true},
	},
}

// Codec implements codec.Codec.
type Codec struct{}

// Protocol implements codec.Codec.
func (Codec) Protocol() *codec.Protocol { return &protocol }

// Encode asks for the usage of every stream, whether or not the client wants to see it.
func (Codec) Encode(call codec.Call) (codec.Encoding, error) {
	final := func() *chat.Request {
		marks := takesMarks(call)
		if !marks && !call.Stream && call.Fields().Get("stream_options") == nil {
			return call.Request
		}
		request := call.Clone()
		if marks {
			request.Messages = withMarks(request)
		}
		if call.Stream && !call.Has(noStreamOptions) {
			request.Set("stream_options", call.Field("stream_options").With("include_usage", rawjson.Boolean(true)))
		} else {
			request.Delete("stream_options")
		}
		return request
	}
	return codec.Encoding{
		Append: func(dst []byte) []byte { return final().AppendJSON(dst) },
		Pieces: func() [][]byte { return final().Pieces() },
	}, nil
}

// NewDecoder returns the assembler, which reads this protocol itself.
func (Codec) NewDecoder(_ codec.Call, assembler *chat.Assembler) codec.Decoder { return assembler }
