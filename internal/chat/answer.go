package chat

import (
	"cmp"
	"crypto/rand"
	"strconv"
	"strings"
	"time"

	"toolgate/internal/rawjson"
)

// An Answer is what the client gets for its request.
type Answer struct {
	Reply    *Reply // the last round's, for all that passes through; may be nil
	Model    string // reported if the upstream named none
	Text     string
	Refusal  string
	Calls    []Call // the client's own
	Finish   string // in any vendor's words, or empty; Calls overrule it
	Usage    Usage  // of all rounds
	Toolgate []byte // the extra field's JSON; may be nil
}

// Message returns the answer as a plain client will send it back.
func (a Answer) Message() Message {
	if len(a.Calls) == 0 {
		return Assistant(a.Text)
	}
	return NewMessage("assistant", quoteOrNull(a.Text), rawjson.Member{Name: "tool_calls", Value: appendCalls(nil, a.Calls)})
}

func (a Answer) choices() (envelope, []Choice) {
	reply := cmp.Or(a.Reply, &Reply{})
	first := reply.Choice
	first.Text, first.Refusal, first.Calls, first.Finish = a.Text, a.Refusal, a.Calls, a.Finish
	return reply.envelope, append([]Choice{first}, reply.others...)
}

// AppendCompletion appends the answer as the body of an unstreamed response.
func AppendCompletion(dst []byte, a Answer) []byte {
	envelope, choices := a.choices()
	dst = append(envelope.appendHead(dst, "chat.completion", a.Model), `,"choices":[`...)
	for _, choice := range choices {
		dst = choice.appendJSON(rawjson.AppendComma(dst))
	}
	dst = append(append(dst, `],"usage":`...), a.Usage.json()...)
	return append(a.appendExtras(dst, envelope), '}')
}

func (a Answer) appendExtras(dst []byte, e envelope) []byte {
	dst = e.fields.AppendMembers(dst)
	if len(a.Toolgate) > 0 {
		dst = append(rawjson.AppendName(dst, "toolgate"), a.Toolgate...)
	}
	return dst
}

// appendHead opens a completion or a chunk, making up what the upstream left out.
func (e envelope) appendHead(dst []byte, object, model string) []byte {
	if e.id.Escaped() == nil {
		e.id = rawjson.Quote("chatcmpl-" + rand.Text())
	}
	if e.model.Escaped() == nil {
		e.model = rawjson.Quote(model)
	}
	created := int64(e.created.Float())
	if created <= 0 {
		created = time.Now().Unix()
	}
	dst = append(append(dst, `{"id":`...), e.id...)
	dst = rawjson.AppendQuote(append(dst, `,"object":`...), object)
	dst = strconv.AppendInt(append(dst, `,"created":`...), created, 10)
	return append(append(dst, `,"model":`...), e.model...)
}

func (c *Choice) appendJSON(dst []byte) []byte {
	dst = strconv.AppendInt(append(dst, `{"index":`...), int64(c.index), 10)
	dst = append(dst, `,"message":{"role":"assistant","content":`...)
	if c.Text == "" && c.speaksOtherwise() {
		dst = append(dst, rawjson.Null...)
	} else {
		dst = rawjson.AppendQuote(dst, c.Text)
	}
	dst = append(append(dst, `,"refusal":`...), quoteOrNull(c.Refusal)...)
	if len(c.Calls) > 0 {
		dst = appendCalls(append(dst, `,"tool_calls":`...), c.Calls)
	}
	dst = c.choiceFields.AppendMembers(append(c.messageFields.AppendMembers(dst), '}'))
	return append(rawjson.AppendQuote(append(dst, `,"finish_reason":`...), c.finishReason()), '}')
}

func (c *Choice) speaksOtherwise() bool {
	return len(c.Calls) > 0 || c.Refusal != "" || !c.messageFields.Get("function_call").Or(c.messageFields.Get("audio")).Empty()
}

func appendCalls(dst []byte, calls []Call) []byte {
	dst = append(dst, '[')
	for _, call := range calls {
		dst = append(rawjson.AppendComma(dst), call.object().Value()...)
	}
	return append(dst, ']')
}

// finishReasons maps vendors' words for an answer that was cut short to OpenAI's.
var finishReasons = map[string]string{
	"length": "length", "max_tokens": "length", "model_length": "length", "model_context_window_exceeded": "length",
	"content_filter": "content_filter", "safety": "content_filter", "recitation": "content_filter",
	"refusal": "content_filter", "sensitive": "content_filter", "prohibited_content": "content_filter",
}

// Truncated reports whether the choice ran into a limit on its length.
func (c *Choice) Truncated() bool { return c.finishReason() == "length" }

// Filtered reports whether the vendor's filter has cut the choice off.
func (c *Choice) Filtered() bool { return c.finishReason() == "content_filter" }

func (c *Choice) finishReason() string {
	natural := "stop"
	switch {
	case len(c.Calls) > 0:
		natural = "tool_calls"
	case !c.messageFields.Get("function_call").Empty():
		natural = "function_call"
	}
	word, _, _ := strings.Cut(strings.ToLower(c.Finish), ":")
	return cmp.Or(finishReasons[word], natural)
}
