package front

import (
	"encoding/json"
	"io"
	"mime"
	"net/http"
	"strconv"
	"time"

	"toolgate/internal/run"
	"toolgate/internal/session"
)

// These say how long a client may leave an answer, or a file, unread.
const (
	writeTimeout    = time.Minute
	downloadTimeout = 30 * time.Minute
)

// SendJSON writes a value as the whole response.
func (x *Exchange) SendJSON(status int, v any) error {
	body, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return x.SendBody(status, body)
}

// SendBody writes a whole JSON response. Its last byte goes by itself, and so
// waits in the server's buffer for End, however large the rest is. A client that
// hangs up before End can therefore not have had its answer.
func (x *Exchange) SendBody(status int, body []byte) error {
	x.Header().Set("Content-Type", "application/json")
	x.Header().Set("Content-Length", strconv.Itoa(len(body)))
	x.Response().WriteHeader(status)
	last := max(len(body)-1, 0)
	_, err := x.write(body[:last])
	if err == nil {
		_, err = x.write(body[last:])
	}
	return err
}

// SendFile writes a file as a response that a browser never runs. Plain images
// are shown; all else is a download.
func (x *Exchange) SendFile(name string, size int64, content io.Reader) error {
	_ = http.NewResponseController(x.Response()).SetWriteDeadline(time.Now().Add(downloadTimeout))
	return ServeFile(x.Response(), name, size, content)
}

// ServeFile is SendFile for any listener.
func ServeFile(w http.ResponseWriter, name string, size int64, content io.Reader) error {
	kind, disposition := session.ImageType(name), "inline"
	if kind == "" {
		kind, disposition = "application/octet-stream", "attachment"
	}
	h := w.Header()
	h.Set("Content-Type", kind)
	h.Set("Content-Length", strconv.FormatInt(size, 10))
	h.Set("Content-Disposition", mime.FormatMediaType(disposition, map[string]string{"filename": session.SafeName(name)}))
	h.Set("Content-Security-Policy", "sandbox; default-src 'none'")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Referrer-Policy", "no-referrer")
	h.Set("Cache-Control", "private, no-cache")
	w.WriteHeader(http.StatusOK)
	_, err := io.Copy(w, content)
	return err
}

// Events returns the writer of server-sent events, for an Encoder. The first write begins
// the stream. What is written leaves together, when the Encoder's method returns.
func (x *Exchange) Events() io.Writer { return (*eventWriter)(x) }

type eventWriter Exchange

func (w *eventWriter) Write(p []byte) (int, error) {
	x := (*Exchange)(w)
	if !x.Response().Committed {
		x.Header().Set("Content-Type", "text/event-stream")
		x.Header().Set("Cache-Control", "no-cache")
		x.Header().Set("X-Accel-Buffering", "no")
	}
	x.relay.unsent = true
	return x.write(p)
}

// Write sends part of the response at once.
func (x *Exchange) Write(p []byte) (int, error) {
	n, err := x.write(p)
	if err != nil {
		return n, err
	}
	return n, x.flush()
}

// write gives up on a client that does not read. Nothing is queued for a slow
// one: whoever writes waits for it.
func (x *Exchange) write(p []byte) (int, error) {
	x.written = x.age()
	if x.written >= x.renewAt {
		x.renewAt = x.written + time.Second // not for each event of a stream
		_ = http.NewResponseController(x.Response().Writer).SetWriteDeadline(x.began.Add(x.written + writeTimeout))
	}
	n, err := x.Response().Write(p)
	if err != nil {
		return n, run.ErrClientGone
	}
	return n, nil
}

func (x *Exchange) flush() error {
	if http.NewResponseController(x.Response().Writer).Flush() != nil {
		return run.ErrClientGone
	}
	return nil
}
