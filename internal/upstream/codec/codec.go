// Package codec is the contract between the router and the protocols that it speaks.
//
// A codec only translates. Routing, retries, budgets and HTTP are the router's.
package codec

import (
	"slices"

	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
)

// A Codec speaks one protocol to upstreams. It is safe for concurrent use.
type Codec interface {
	Protocol() *Protocol
	// Encode prepares a call, or refuses with a *chat.Error what the protocol cannot express.
	Encode(Call) (Encoding, error)
	// NewDecoder returns a decoder that feeds one answer into the assembler.
	NewDecoder(Call, *chat.Assembler) Decoder
}

// A Protocol is what the router must know of a codec.
type Protocol struct {
	API        chat.API
	Route      string // below the base URL
	CountRoute string // answers {"input_tokens": N}; empty if there is none

	KeyHeader, KeyPrefix string            // how a key is sent
	Header               map[string]string // of every request, unless the config or the client gives another value

	// TextResults says that a tool's result can hold no picture or file.
	TextResults bool
	// DefaultCap is the output cap for a call that has none, where one is required.
	DefaultCap int
	// Auto reports whether `api: auto` speaks this protocol to the server, for
	// a client that speaks the given one. It may be nil.
	Auto func(server Server, client chat.API) bool
	// Lessons are the refusals that Encode can avoid.
	Lessons []Lesson
}

// A Server is an upstream, as far as its address tells.
type Server struct {
	Host  string
	Azure bool
}

// OpenAI reports whether the server runs OpenAI's own API.
func (s Server) OpenAI() bool { return s.Host == "api.openai.com" || s.Azure }

// A Lesson is learned when an upstream's refusal has a phrase of each group, in
// lower case. The call is then made again, with the lesson's name in Call.Learned.
type Lesson struct {
	Name string
	Says [][]string
	When func(*chat.Request) bool // the request has what the lesson would change; nil for any
	Once bool                     // the cause may lie in this request, so it is not remembered
}

// A Call is one attempt, as a codec sees it. A codec changes nothing in it.
type Call struct {
	*chat.Request
	Server   Server
	OwnTools int      // the last so many tools are the proxy's
	Learned  []string // of the protocol's Lessons
	Count    bool     // it goes to CountRoute
}

// Has reports whether a lesson has been learned.
func (c Call) Has(lesson string) bool { return slices.Contains(c.Learned, lesson) }

// An Encoding is a call that is ready to be sent.
type Encoding struct {
	// Append appends the body. The output cap depends on the budget, and is set
	// after Encode: so it is Append that reads MaxOutput. It may run more than once.
	Append func(dst []byte) []byte
	// Pieces, if set, returns the same without copying large attachments.
	Pieces  func() [][]byte
	Header  map[string][]string // by canonical names; replaces the client's of those names
	Dropped []string            // hints that the protocol has no place for
}

// A Decoder reads one answer, streamed or not.
type Decoder interface {
	// Add takes in an event or a whole body, which lasts only during the call. It
	// returns the assembler's error, a *chat.ReportedError, or one that wraps
	// chat.ErrMalformed. The answer is complete once the assembler is Finished.
	Add(event rawjson.Value) error
	// Reply returns the assembler's reply, with what is native to the protocol.
	Reply() *chat.Reply
}
