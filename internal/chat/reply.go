package chat

import "toolgate/internal/rawjson"

// A Reply is an upstream's whole answer to one call.
type Reply struct {
	Choice          // the first
	Message Message // the first choice, as it is replayed to the upstream
	Usage   Usage

	// Envelope is what surrounded Message's Native in an answer of another API.
	Envelope Verbatim

	others   []Choice // with n > 1
	envelope envelope
}

// A Choice is one of the alternative answers in a Reply.
type Choice struct {
	Text    string
	Refusal string
	Calls   []Call
	Finish  string // in the upstream's own words; decide by Calls, not by this

	index         int
	messageFields rawjson.Object // reasoning, audio, function_call and all that is unknown
	choiceFields  rawjson.Object // logprobs and all that is unknown
}

// envelope is what surrounds the choices in a completion or a chunk.
type envelope struct {
	id, model, created rawjson.Value
	fields             rawjson.Object // all that is unknown
}

// Rename replaces the name of each called tool by what rename returns for it.
func (r *Reply) Rename(rename func(string) string) {
	changed := false
	for _, choice := range append([]Choice{r.Choice}, r.others...) {
		for i, call := range choice.Calls {
			choice.Calls[i].Name = rename(call.Name)
			changed = changed || choice.Calls[i].Name != call.Name
		}
	}
	if changed {
		r.Message = r.Message.WithCalls(r.Calls)
	}
}

// Replace gives the reply another text and further calls. Nothing native to its API holds after that.
func (r *Reply) Replace(text string, calls []Call) {
	r.Text, r.Calls, r.Envelope = text, append(r.Calls, calls...), Verbatim{}
	r.Message = r.Message.WithoutNative().WithText(text).WithCalls(r.Calls)
}

// DropCalls makes the reply one that called no tools.
func (r *Reply) DropCalls() {
	if len(r.Calls) > 0 {
		r.Calls, r.Message = nil, r.Message.WithCalls(nil)
	}
}

// A Delta is a piece of an answer that can go to the client at once. Tool calls
// never are, since whose they are is known only at the end. A Delta from an
// Assembler points into the chunk, so it must be written before the next is read.
type Delta struct {
	Choice    int
	Content   string
	Reasoning string
	Refusal   string

	// Event is the upstream's own, for a client that speaks the same API. A delta
	// with nothing else does not keep a failed call from being made again.
	Event Verbatim
	// Shown says that the client acts on the event, so that after it the call cannot be made again.
	Shown bool

	reasoningKey  string // by default reasoning_content
	messageFields rawjson.Object
	choiceFields  rawjson.Object
	chunkFields   rawjson.Object
	head          *envelope // for its id, model and time; may be nil
}

// Empty reports whether the delta says nothing in the inner form.
func (d *Delta) Empty() bool {
	return d.Content == "" && d.Reasoning == "" && d.Refusal == "" && len(d.messageFields) == 0 && len(d.choiceFields) == 0
}

// Field returns a top-level field that this package does not know, such as system_fingerprint.
func (r *Reply) Field(name string) rawjson.Value { return r.envelope.fields.Get(name) }
