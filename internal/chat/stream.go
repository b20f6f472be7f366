package chat

import (
	"cmp"
	"io"
	"strconv"

	"toolgate/internal/rawjson"
)

// A Stream writes an answer as server-sent events that every client accepts:
// one id, the role once, calls numbered from 0, one finish chunk per choice,
// usage only if asked for, and no comments or named events.
//
// Each method makes at most one Write. A Stream is not safe for concurrent use.
type Stream struct {
	w            io.Writer
	model        string
	includeUsage bool

	head  []byte // how every chunk starts, fixed by the first
	begun [maxChoices]bool
}

// NewStream returns a stream that reports model unless its first chunk comes from an upstream that names one.
func NewStream(w io.Writer, model string, includeUsage bool) *Stream {
	return &Stream{w: w, model: model, includeUsage: includeUsage}
}

// Delta sends a piece of the answer, unless it is empty.
func (s *Stream) Delta(d *Delta) error {
	if d.Empty() {
		return nil
	}
	return s.write(func(dst []byte) []byte {
		dst = s.openDelta(dst, d.head, d.Choice)
		dst = appendUnlessEmpty(dst, cmp.Or(d.reasoningKey, "reasoning_content"), d.Reasoning)
		dst = appendUnlessEmpty(dst, "content", d.Content)
		dst = appendUnlessEmpty(dst, "refusal", d.Refusal)
		dst = closeDelta(d.messageFields.AppendMembers(dst), d.choiceFields, "")
		return append(d.chunkFields.AppendMembers(dst), endChunk...)
	})
}

// Heartbeat sends a chunk with empty content, to keep a silent connection open.
func (s *Stream) Heartbeat() error {
	return s.write(func(dst []byte) []byte { return s.appendBlank(dst, nil, 0) })
}

// Finish ends the stream with the answer's calls, finish reason and usage. It
// does not send Text or Refusal, which go through Delta.
func (s *Stream) Finish(a Answer) error {
	envelope, choices := a.choices()
	return s.write(func(dst []byte) []byte {
		for i, choice := range choices {
			if !s.begun[choice.index] {
				dst = s.appendBlank(dst, &envelope, choice.index)
			}
			for n, call := range choice.Calls {
				dst = s.appendCall(dst, choice.index, n, call)
			}
			dst = closeDelta(s.openDelta(dst, &envelope, choice.index), choice.choiceFields, choice.finishReason())
			if i == len(choices)-1 {
				dst = a.appendExtras(dst, envelope)
			}
			dst = append(dst, endChunk...)
		}
		if s.includeUsage {
			dst = append(append(dst, s.head...), `,"choices":[],"usage":`...)
			dst = append(append(dst, a.Usage.json()...), endChunk...)
		}
		return append(dst, "data: [DONE]\n\n"...)
	})
}

// Fail ends the stream with an error as its last event.
func (s *Stream) Fail(e *Error) error {
	return s.write(func(dst []byte) []byte { return append(e.AppendJSON(append(dst, "data: "...)), "\n\n"...) })
}

const endChunk = "}\n\n"

// write borrows a buffer for each write, so that an idle stream holds none.
func (s *Stream) write(render func([]byte) []byte) error {
	buffer := buffers.Get().(*[]byte)
	defer putBuffer(buffer)
	*buffer = render((*buffer)[:0])
	_, err := s.w.Write(*buffer)
	return err
}

func (s *Stream) appendBlank(dst []byte, e *envelope, choice int) []byte {
	dst = append(rawjson.AppendName(s.openDelta(dst, e, choice), "content"), `""`...)
	return append(closeDelta(dst, nil, ""), endChunk...)
}

func (s *Stream) appendCall(dst []byte, choice, n int, call Call) []byte {
	dst = append(rawjson.AppendName(s.openDelta(dst, nil, choice), "tool_calls"), `[{"index":`...)
	dst = append(call.object().AppendMembers(strconv.AppendInt(dst, int64(n), 10)), "}]"...)
	return append(closeDelta(dst, nil, ""), endChunk...)
}

func (s *Stream) openDelta(dst []byte, e *envelope, choice int) []byte {
	if s.head == nil {
		s.head = cmp.Or(e, &envelope{}).appendHead(append(make([]byte, 0, 160), "data: "...), "chat.completion.chunk", s.model)
	}
	dst = append(append(dst, s.head...), `,"choices":[{"index":`...)
	dst = append(strconv.AppendInt(dst, int64(choice), 10), `,"delta":{`...)
	if !s.begun[choice] {
		s.begun[choice] = true
		dst = append(dst, `"role":"assistant"`...)
	}
	return dst
}

// closeDelta ends the delta, its choice and the list of choices.
func closeDelta(dst []byte, choiceFields rawjson.Object, finish string) []byte {
	dst = append(choiceFields.AppendMembers(append(dst, '}')), `,"finish_reason":`...)
	return append(append(dst, quoteOrNull(finish)...), "}]"...)
}

func appendUnlessEmpty(dst []byte, name, text string) []byte {
	if text == "" {
		return dst
	}
	return rawjson.AppendQuote(rawjson.AppendName(dst, name), text)
}
