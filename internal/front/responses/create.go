package responses

import (
	"context"
	"io"
	"net/http"

	"toolgate/internal/chat"
	"toolgate/internal/front"
	"toolgate/internal/rawjson"
	"toolgate/internal/run"
)

// create serves POST /v1/responses.
func (s server) create(x *front.Exchange) error {
	j, err := s.prepare(x)
	if err != nil {
		return err
	}
	if j.store || j.background || j.conversation != "" {
		if err := s.objects.Admit(x.Ctx(), x.Key.Name, int64(len(j.run.Body))); err != nil {
			return err
		}
	}
	if j.background {
		return s.start(x, j)
	}
	w := &encoder{x: x}
	var to *events
	if j.stream {
		to = w.events(-1)
	}
	w.answer = newAnswer(j.form(x.Request().Header), newEnvelope("", j.request), to)
	if !j.store && j.conversation == "" {
		return x.Answer(j.run, w)
	}
	w.keep = func(response rawjson.Value) error {
		ctx, a := context.WithoutCancel(x.Ctx()), s.archive(x)
		kept := &stored{response: response, ancestors: j.ancestors, turn: w.turn, input: identified(j.input, w.token)}
		if err := a.addToConversation(ctx, kept); err != nil || !j.store {
			return err
		}
		return a.save(ctx, kept)
	}
	return x.Answer(j.run, w)
}

// count serves POST /v1/responses/input_tokens.
func (s server) count(x *front.Exchange) error {
	j, err := s.prepare(x)
	if err != nil {
		return err
	}
	tokens, err := x.Count(j.run)
	if err != nil {
		return err
	}
	return x.SendBody(http.StatusOK, rawjson.Build("object", "response.input_tokens", "input_tokens", tokens))
}

// An encoder writes an answer to its client, as a stream if that has events.
type encoder struct {
	*answer
	x    *front.Exchange
	keep func(response rawjson.Value) error // comes before the response's last byte; may be nil
	err  error                              // of writing
}

// events returns what writes to the client the events that follow a sequence number.
func (w *encoder) events(after int) *events {
	e, stream := &events{}, w.x.Events()
	e.write = func(frame []byte) {
		if e.sequence > after && w.err == nil {
			_, w.err = stream.Write(frame)
		}
	}
	return e
}

func (w *encoder) Send(e run.Event) error {
	w.take(e)
	if !isLast(e) {
		return w.err
	}
	response := w.response()
	if w.keep != nil {
		if err := w.keep(response); err != nil {
			return err
		}
	}
	if w.answer.events == nil {
		return w.x.SendBody(http.StatusOK, response)
	}
	w.sendLast(response)
	return w.err
}

func isLast(e run.Event) bool {
	switch e.(type) {
	case *run.Ended, *run.Failed:
		return true
	}
	return false
}

// Heartbeat sends a comment, which takes no sequence number. No blank line
// follows it, because some SDKs take that for an event without data.
func (w *encoder) Heartbeat() error {
	w.begin()
	if w.err == nil {
		_, w.err = io.WriteString(w.x.Events(), ":\n")
	}
	return w.err
}

func (w *encoder) Fail(cause *chat.Error) error {
	w.fail(cause)
	w.sendLast(w.response())
	return w.err
}
