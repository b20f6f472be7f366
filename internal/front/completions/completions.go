// Package completions is the front for OpenAI's chat completions. That is also
// the inner form, so there is nothing to translate.
package completions

import (
	"net/http"

	"toolgate/internal/chat"
	"toolgate/internal/front"
	"toolgate/internal/run"
)

// Front serves chat completions.
var Front = front.Front{
	Name: "completions",
	Routes: []front.Route{
		{Method: http.MethodPost, Path: "/v1/chat/completions", Handle: complete},
		{Method: http.MethodPost, Path: "/chat/completions", Handle: complete},
	},
}

func complete(x *front.Exchange) error {
	body, err := x.ReadBody()
	if err != nil {
		return err
	}
	request, err := chat.Parse(body)
	if err != nil {
		return err
	}
	req, err := x.NewRun(request)
	if err != nil {
		return err
	}
	out := &encoder{x: x}
	if request.Stream {
		out.Stream = chat.NewStream(x.Events(), request.Model, request.IncludeUsage)
	}
	return x.Answer(req, out)
}

// encoder writes chunks if it has a Stream, and else one body. The proxy's own calls stay hidden.
type encoder struct {
	*chat.Stream
	x *front.Exchange
}

func (w *encoder) Send(e run.Event) error {
	switch e := e.(type) {
	case *run.Delta:
		return w.Delta(e.Delta)
	case *run.Ended:
		answer := e.Answer
		answer.Toolgate = e.Report.JSON()
		if w.Stream != nil {
			return w.Finish(answer)
		}
		return w.x.SendBody(http.StatusOK, chat.AppendCompletion(make([]byte, 0, 512+len(answer.Text)), answer))
	}
	return nil
}
