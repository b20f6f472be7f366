package proxy

import (
	"encoding/json"
	"net/http"
	"strconv"
	"time"

	"toolgate/internal/chat"
)

// writeTimeout is how long a client may leave its answer unread.
const writeTimeout = time.Minute

// A writer takes a turn's answer to the client.
type writer interface {
	// Delta passes on a piece of the answer at once, if the client takes pieces.
	Delta(chat.Delta) error
	// Finish ends the answer.
	Finish(chat.Answer, report) error
}

// bodyWriter answers in one JSON body.
type bodyWriter struct{ x *exchange }

func (bodyWriter) Delta(chat.Delta) error { return nil }

func (w bodyWriter) Finish(answer chat.Answer, r report) error {
	if r.Session != "" {
		w.x.header().Set("X-Toolgate-Session", r.Session)
	}
	w.x.setCost(r.CostUSD)
	return w.x.send(http.StatusOK, chat.AppendCompletion(make([]byte, 0, 1024+len(answer.Text)), answer))
}

func (x *exchange) setCost(usd float64) {
	x.header().Set("X-Toolgate-Cost-Usd", strconv.FormatFloat(usd, 'f', -1, 64))
}

func (x *exchange) sendJSON(status int, v any) error {
	body, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return x.send(status, body)
}

// send writes a whole JSON response.
func (x *exchange) send(status int, body []byte) error {
	x.header().Set("Content-Type", "application/json")
	x.header().Set("Content-Length", strconv.Itoa(len(body)))
	x.Response().WriteHeader(status)
	_, err := x.Write(body)
	return err
}

// Write sends part of the response, and gives up on a client that does not read.
// Nothing is queued for a slow one: whoever writes waits for it.
func (x *exchange) Write(p []byte) (int, error) {
	if now := time.Now(); now.Sub(x.renewed) > time.Second { // not for each event of a stream
		x.renewed = now
		_ = http.NewResponseController(x.Response()).SetWriteDeadline(now.Add(writeTimeout))
	}
	n, err := x.Response().Write(p)
	if err != nil {
		return n, errClientGone
	}
	return n, nil
}
