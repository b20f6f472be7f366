package e2e

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"toolgate/internal/scripted"
)

const (
	responsesPath = "/v1/responses"

	annKey, bobKey = "key-ann-0123456789", "key-bob-0123456789"
	annAndBob      = "keys: [{name: ann, key: " + annKey + "}, {name: bob, key: " + bobKey + "}]\n"
)

// startResponsesModel is startModel for an upstream that speaks only the Responses API, strictly.
func startResponsesModel(t testing.TB, script scripted.Script) *model {
	m := &model{}
	server := httptest.NewServer(scripted.Responses(func(ctx context.Context, req *scripted.Request) scripted.Reply {
		m.mu.Lock()
		m.requests = append(m.requests, req)
		m.mu.Unlock()
		return script(ctx, req)
	}))
	t.Cleanup(server.Close)
	m.URL = server.URL + "/v1"
	return m
}

// onBothAPIs runs a test over a chat upstream and over a Responses upstream. upstreams is the config for it.
func onBothAPIs(t *testing.T, script scripted.Script, test func(t *testing.T, m *model, upstreams string)) {
	for api, start := range map[string]func(testing.TB, scripted.Script) *model{"chat": startModel, "responses": startResponsesModel} {
		t.Run(api, func(t *testing.T) {
			t.Parallel()
			m := start(t, script)
			test(t, m, fmt.Sprintf("upstreams: [{name: model, base_url: %s, api: %s}]\n", m.URL, api))
		})
	}
}

// asking is the body of a Responses request to the scripted model.
func asking(input any) object { return object{"model": scripted.Model, "input": input} }

// Respond posts a Responses request and demands a 200.
func (c client) Respond(body any) response {
	c.t.Helper()
	return c.Post(responsesPath, body).Want(http.StatusOK)
}

// Upload posts a file, with a form's other fields as name and value.
func (c client) Upload(path, name string, content []byte, fields ...string) response {
	c.t.Helper()
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	file, _ := form.CreateFormFile("file", name)
	_, _ = file.Write(content)
	for i := 0; i < len(fields); i += 2 {
		_ = form.WriteField(fields[i], fields[i+1])
	}
	_ = form.Close()
	return c.With("Content-Type", form.FormDataContentType()).Post(path, body.Bytes())
}

// eventsIn lists the data of a stream's events.
func eventsIn(stream string) (events []gjson.Result) {
	for line := range strings.Lines(stream) {
		if data, found := strings.CutPrefix(line, "data: "); found {
			events = append(events, gjson.Parse(strings.TrimSpace(data)))
		}
	}
	return events
}

// Final is the response that a body is, or that its stream ends with.
func (r response) Final() gjson.Result {
	if events := eventsIn(r.Body); events != nil {
		return events[len(events)-1].Get("response")
	}
	return gjson.Parse(r.Body)
}

func (r response) ID() string { return r.Final().Get("id").Str }

// Said is what the SDKs call output_text.
func (r response) Said() string {
	var text strings.Builder
	for _, part := range r.Final().Get(`output.#(type=="message")#.content|@flatten`).Array() {
		text.WriteString(part.Get("text").Str)
	}
	return text.String()
}

// Kinds lists the types of the output's items.
func (r response) Kinds() string {
	return strings.NewReplacer(`"`, "", "[", "", "]", "", ",", " ").Replace(r.Final().Get("output.#.type").Raw)
}

// An inspector stands in front of a proxy. When the test ends, it has every
// response and event that passed checked against the types of the SDK and of Open Responses.
type inspector struct {
	mu      sync.Mutex
	answers []*lockedBuffer
}

func inspect(t *testing.T, p *proxy) client {
	python := sdkPython(t)
	target, _ := url.Parse(p.URL)
	i := &inspector{}
	forward := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, ModifyResponse: i.keep}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).EnableFullDuplex() // or an early answer closes the request's body under the transport
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(func() {
		server.Close()
		if t.Failed() {
			return
		}
		validate(t, python, i.lines(t))
	})
	return client{t: t, URL: server.URL}
}

func (i *inspector) keep(resp *http.Response) error {
	if resp.StatusCode == http.StatusOK && strings.HasPrefix(resp.Request.URL.Path, responsesPath) {
		kept := &lockedBuffer{}
		resp.Body = struct {
			io.Reader
			io.Closer
		}{io.TeeReader(resp.Body, kept), resp.Body}
		i.mu.Lock()
		defer i.mu.Unlock()
		i.answers = append(i.answers, kept)
	}
	return nil
}

func (i *inspector) lines(t *testing.T) (lines []string) {
	for _, answer := range i.answers {
		events := eventsIn(answer.String())
		wantInOrder(t, events)
		if whole := gjson.Parse(answer.String()); whole.Get("object").Str == "response" && events == nil {
			events = append(events, whole.Get("@ugly"))
		}
		for _, event := range events {
			lines = append(lines, event.Raw)
		}
	}
	return lines
}

// validator is one process for all tests, since it takes seconds to start. It ends with its input.
var validator struct {
	sync.Mutex
	in  io.Writer
	out *bufio.Reader
}

func validate(t *testing.T, python string, values []string) {
	validator.Lock()
	defer validator.Unlock()
	if validator.in == nil {
		cmd := exec.Command(python, filepath.Join("sdk", "responses", "validate.py"))
		in, _ := cmd.StdinPipe()
		out, _ := cmd.StdoutPipe()
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		validator.in, validator.out = in, bufio.NewReader(out)
	}
	passed := map[string]int{}
	for _, value := range values {
		fmt.Fprintln(validator.in, value)
		line, err := validator.out.ReadString('\n')
		verdict := gjson.Parse(line).Str
		if verdict != "sdk" && verdict != "both" {
			t.Fatalf("%s\nis not valid: %s%v", value, verdict, err)
		}
		passed[verdict]++
	}
	t.Logf("valid: %v", passed)
	if len(values) == 0 {
		t.Error("no response has passed the inspector")
	}
}

// wantInOrder checks what types cannot: that events count up, concern only open items, and add up to the response.
func wantInOrder(t *testing.T, events []gjson.Result) {
	t.Helper()
	if len(events) == 0 || events[0].Get("type").Str != "response.created" {
		return
	}
	var items []string // "" while open
	for n, event := range events {
		kind, index := event.Get("type").Str, event.Get("output_index")
		switch at := int(index.Int()); {
		case event.Get("sequence_number").Int() != int64(n):
			t.Errorf("event %d is %s", n, event)
		case kind == "response.output_item.added" && at == len(items):
			items = append(items, "")
		case index.Exists() && (at >= len(items) || items[at] != ""):
			t.Errorf("no item is open for %s", event)
		case kind == "response.output_item.done":
			items[at] = event.Get("item").Raw
		case n == len(events)-1 && event.Get("response.output").Exists():
			wantEqual(t, "the final output", event.Get("response.output").Raw, "["+strings.Join(items, ",")+"]")
		}
	}
}
