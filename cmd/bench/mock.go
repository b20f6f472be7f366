package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	streamChunks = 200
	chunkGap     = 5 * time.Millisecond
	chunkText    = "word "

	usage = `"usage":{"prompt_tokens":250,"completion_tokens":20,"total_tokens":270}`
)

// An order ends a request's last message and tells the mock what to do, so that
// the mock need not parse the JSON around it.
type order struct {
	ticket int64 // comes back in the answer
	kind   string
	rounds int
}

// The kinds of order.
const (
	reply  = "reply"  // answer at once
	stream = "stream" // send streamChunks chunks
	hold   = "hold"   // send one chunk, and finish when the mock is released
	tools  = "tools"  // call run_bash for so many rounds, then list the pauses between them
)

const orderMark = "ORDER "

func (o order) String() string {
	return fmt.Sprintf("%s%d %s %d .", orderMark, o.ticket, o.kind, o.rounds)
}

func findOrder(body []byte) (o order, err error) {
	rest := body[max(0, bytes.LastIndex(body, []byte(orderMark))):]
	_, err = fmt.Sscanf(string(rest[:min(len(rest), 80)]), orderMark+"%d %s %d", &o.ticket, &o.kind, &o.rounds)
	return o, err
}

// receipt starts every answer. It shows that the answer is to this request, and whether tools were added to it.
func receipt(ticket int64, withTools bool) string {
	return fmt.Sprintf("ticket %d, tools %t: ", ticket, withTools)
}

// A mock is an upstream whose answers cost next to nothing.
type mock struct {
	*http.ServeMux
	bodies sync.Pool

	mu       sync.Mutex
	released chan struct{}
	runs     map[int64]*toolRun
}

type toolRun struct {
	round  int
	called time.Time
	pauses []string
}

func newMock() *mock {
	m := &mock{ServeMux: http.NewServeMux(), released: make(chan struct{}), runs: map[int64]*toolRun{}}
	m.bodies.New = func() any { return new(bytes.Buffer) }
	m.HandleFunc("POST /v1/chat/completions", m.complete)
	m.HandleFunc("POST /v1/messages", m.complete)
	m.HandleFunc("POST /v1/responses", m.complete)
	m.HandleFunc("GET /release", m.release)
	m.HandleFunc("GET /v1/models", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"object":"list","data":[{"id":"bench","object":"model"}]}`)
	})
	return m
}

func (m *mock) complete(w http.ResponseWriter, r *http.Request) {
	buffer := m.bodies.Get().(*bytes.Buffer)
	defer m.bodies.Put(buffer)
	buffer.Reset()
	if _, err := io.Copy(buffer, r.Body); err != nil {
		return
	}
	body := buffer.Bytes()
	o, err := findOrder(body)
	if err != nil {
		http.Error(w, `{"error":{"message":"the request holds no order"}}`, http.StatusBadRequest)
		return
	}
	text := receipt(o.ticket, bytes.Contains(body, []byte(`"run_bash"`)))
	switch {
	case r.URL.Path == "/v1/messages":
		answerAsClaude(w, o, text)
	case r.URL.Path == "/v1/responses":
		answerWithResponse(w, o, text)
	case o.kind == stream, o.kind == hold:
		m.stream(w, r, o, text)
	case o.kind == tools:
		m.toolRound(w, body, o, text)
	default:
		writeCompletion(w, fmt.Sprintf(`"content":%q`, text), "stop")
	}
}

func writeCompletion(w http.ResponseWriter, message, finish string) {
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"id":"chatcmpl-1","object":"chat.completion","created":1,"model":"bench",`+
		`"choices":[{"index":0,"message":{"role":"assistant",%s},"finish_reason":%q}],%s}`, message, finish, usage)
}

func (m *mock) stream(w http.ResponseWriter, r *http.Request, o order, text string) {
	const head = `data: {"id":"chatcmpl-1","object":"chat.completion.chunk","created":1,"model":"bench","choices":[`
	send := func(delta string) {
		fmt.Fprintf(w, head+`{"index":0,"delta":{%s},"finish_reason":null}]}`+"\n\n", delta)
		w.(http.Flusher).Flush()
	}
	m.mu.Lock()
	released := m.released
	m.mu.Unlock()

	w.Header().Set("Content-Type", "text/event-stream")
	send(fmt.Sprintf(`"role":"assistant","content":%q`, text))
	if o.kind == hold {
		select {
		case <-released:
		case <-r.Context().Done():
		}
	}
	for i := 1; i < streamChunks && o.kind == stream; i++ {
		time.Sleep(chunkGap)
		send(`"content":"` + chunkText + `"`)
	}
	fmt.Fprint(w, head+`{"index":0,"delta":{},"finish_reason":"stop"}]}`+"\n\n"+head+"],"+usage+"}\n\ndata: [DONE]\n\n")
}

func (m *mock) release(http.ResponseWriter, *http.Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	close(m.released)
	m.released = make(chan struct{})
}

// toolRound makes a workspace of twenty files, and then changes one in each
// round, so that every round needs a checkpoint. Only a shell can turn a
// command into the output that the next request must hold.
func (m *mock) toolRound(w http.ResponseWriter, body []byte, o order, text string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	run, started := m.runs[o.ticket]
	command := `for i in $(seq 20); do seq $i 300 > $i.txt; done`
	if started {
		run.pauses = append(run.pauses, strconv.FormatInt(int64(time.Since(run.called)), 10))
		command = fmt.Sprintf("echo %d %d > 1.txt", o.ticket, run.round)
	} else {
		run = new(toolRun)
		m.runs[o.ticket] = run
	}
	if started && !bytes.Contains(body, fmt.Appendf(nil, "ran-%d.", run.round)) {
		text, o.rounds = "the tool's output is missing", run.round
	}
	if run.round == o.rounds {
		delete(m.runs, o.ticket)
		writeCompletion(w, fmt.Sprintf(`"content":%q`, text+strings.Join(run.pauses, " ")), "stop")
		return
	}
	run.round++
	arguments := fmt.Sprintf(`{"command":"%s && echo ran-$((%d))."}`, command, run.round)
	writeCompletion(w, fmt.Sprintf(`"content":null,"tool_calls":[{"id":"call_%d","type":"function","function":{"name":"run_bash","arguments":%q}}]`,
		run.round, arguments), "tool_calls")
	run.called = time.Now()
}
