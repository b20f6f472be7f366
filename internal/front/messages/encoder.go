package messages

import (
	"net/http"

	"toolgate/internal/chat"
	"toolgate/internal/front"
	"toolgate/internal/rawjson"
	"toolgate/internal/run"
)

// maxKeptBuffer is the largest buffer that a stream holds on to between events.
const maxKeptBuffer = 1 << 10

// An encoder writes a run as one message, or as its events.
type encoder struct {
	x      *front.Exchange
	stream bool
	events
	hosted *hosted // nil if the proxy's calls stay hidden

	blocks []rawjson.Value // so far, of a message that is not streamed
	buffer []byte
}

func newEncoder(x *front.Exchange, r *request) *encoder {
	return &encoder{x: x, stream: r.Stream, events: events{model: r.model, thinks: r.thinks || x.ShowsProgress()}}
}

func (e *encoder) Send(event run.Event) error {
	switch event := event.(type) {
	case *run.Delta:
		return e.write(e.appendDelta(e.buffer, event.Delta))
	case *run.Started:
		e.id = (&ids{run: event.ID}).mint("msg_")
	}
	var blocks []rawjson.Value
	if e.hosted != nil {
		blocks = e.hosted.blocks(event)
	}
	if end, ok := event.(*run.Ended); ok {
		return e.finish(newAnswer(end), blocks)
	}
	if !e.stream {
		e.blocks = append(e.blocks, blocks...)
		return nil
	}
	return e.write(e.appendBlocks(e.buffer, blocks))
}

func (e *encoder) finish(a answer, blocks []rawjson.Value) error {
	var container rawjson.Value
	if e.hosted != nil {
		container = e.hosted.finish(&a.Report)
	}
	message := a.fields(e.id, e.model)
	message.Set("container", container.Or(message.Get("container")))
	if e.stream {
		return e.write(e.appendEnd(e.appendBlocks(e.buffer, append(blocks, a.calls()...)), message))
	}
	message.Set("content", rawjson.Array(append(append(e.blocks, blocks...), a.content(e.thinks)...)...))
	return e.x.SendBody(http.StatusOK, message.Value())
}

func (e *encoder) Heartbeat() error { return e.write(e.appendPing(e.buffer)) }

func (e *encoder) Fail(err *chat.Error) error {
	return e.write(appendEvent(e.buffer, "error", errorBody(err)))
}

func (e *encoder) write(events []byte) error {
	if len(events) == 0 {
		return nil
	}
	if cap(events) <= maxKeptBuffer {
		e.buffer = events[:0]
	}
	_, err := e.x.Events().Write(events)
	return err
}
