package proxy

import (
	"io"
	"net/http"
	"sync"
	"time"

	"toolgate/internal/chat"
)

// heartbeatEvery is a stream's longest silence.
const heartbeatEvery = 10 * time.Second

// streamWriter answers in server-sent events, with heartbeats in every silence.
// The response begins with the first event, so until then an error can still
// have its own status. It is safe for concurrent use.
type streamWriter struct {
	mu     sync.Mutex
	out    io.Writer
	events *chat.Stream
	timer  *time.Timer
	last   time.Time // of the latest event; zero before the first
	ended  bool

	firstText time.Time
}

// newStreamWriter starts the heartbeats. The caller must end them with stop.
func newStreamWriter(out io.Writer, model string, includeUsage bool) *streamWriter {
	w := &streamWriter{out: out}
	w.events = chat.NewStream(writerFunc(w.write), model, includeUsage)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer = time.AfterFunc(heartbeatEvery, w.beat)
	return w
}

func (w *streamWriter) Delta(d chat.Delta) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.firstText.IsZero() && d.Content != "" {
		w.firstText = time.Now()
	}
	return w.events.Delta(d)
}

func (w *streamWriter) Finish(answer chat.Answer, _ report) error {
	w.stop()
	return w.events.Finish(answer)
}

// fail makes e the last event, and reports whether the stream had begun.
func (w *streamWriter) fail(e *chat.Error) bool {
	w.stop()
	if w.last.IsZero() {
		return false
	}
	_ = w.events.Fail(e)
	return true
}

// stop returns once no heartbeat is being written, and none will be.
func (w *streamWriter) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ended = true
	w.timer.Stop()
}

// beat looks at the clock rather than have every event reset the timer.
func (w *streamWriter) beat() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ended || time.Since(w.last) >= heartbeatEvery && w.events.Heartbeat() != nil {
		return
	}
	w.timer.Reset(heartbeatEvery - time.Since(w.last))
}

// unlessBegun runs f, unless an event has taken the response's headers away.
func (x *exchange) unlessBegun(f func()) {
	if x.stream != nil {
		x.stream.mu.Lock()
		defer x.stream.mu.Unlock()
	}
	if !x.Response().Committed {
		f()
	}
}

func (w *streamWriter) write(p []byte) (int, error) {
	w.last = time.Now()
	return w.out.Write(p)
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// writeEvent sends one event of a stream at once.
func (x *exchange) writeEvent(p []byte) (int, error) {
	if !x.Response().Committed {
		x.header().Set("Content-Type", "text/event-stream")
		x.header().Set("Cache-Control", "no-cache")
		x.header().Set("X-Accel-Buffering", "no")
	}
	return x.writeNow(p)
}

// writeNow is Write that leaves nothing in a buffer.
func (x *exchange) writeNow(p []byte) (int, error) {
	n, err := x.Write(p)
	if err != nil || http.NewResponseController(x.Response().Writer).Flush() != nil {
		return n, errClientGone
	}
	return n, nil
}
