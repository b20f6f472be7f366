package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"toolgate/internal/scripted"
)

type object = map[string]any

func user(content any) object      { return object{"role": "user", "content": content} }
func assistant(content any) object { return object{"role": "assistant", "content": content} }

// completion is the body of a chat request to the scripted model.
func completion(messages ...object) object {
	return object{"model": scripted.Model, "messages": messages}
}

// with returns a copy of a body with one more field.
func with(body object, field string, value any) object {
	body = maps.Clone(body)
	body[field] = value
	return body
}

// client speaks plain HTTP to one listener.
type client struct {
	URL    string
	t      testing.TB
	header http.Header
}

// With returns a client that also sends a header.
func (c client) With(name, value string) client {
	header := http.Header{}
	maps.Copy(header, c.header)
	header.Set(name, value)
	c.header = header
	return c
}

// As returns a client that authenticates with key.
func (c client) As(key string) client { return c.With("Authorization", "Bearer "+key) }

// In returns a client that reports failures to another test, such as a subtest.
func (c client) In(t testing.TB) client {
	c.t = t
	return c
}

// Open sends a request and leaves its answer unread. A body that is no string or []byte is sent as JSON.
func (c client) Open(ctx context.Context, method, path string, body any) (*http.Response, error) {
	var raw []byte
	switch body := body.(type) {
	case nil:
	case string:
		raw = []byte(body)
	case []byte:
		raw = body
	default:
		var err error
		if raw, err = json.Marshal(body); err != nil {
			return nil, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, c.URL+path, bytes.NewReader(raw))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	maps.Copy(req.Header, c.header)
	req.Host = c.header.Get("Host")
	return http.DefaultClient.Do(req)
}

// Try sends a request and reads its whole answer. Any goroutine may call it.
func (c client) Try(ctx context.Context, method, path string, body any) (response, error) {
	resp, err := c.Open(ctx, method, path, body)
	if err != nil {
		return response{}, err
	}
	defer resp.Body.Close()
	raw, err := io.ReadAll(resp.Body)
	return response{Status: resp.StatusCode, Header: resp.Header, Body: string(raw), t: c.t}, err
}

// Do is Try that fails the test when no answer comes.
func (c client) Do(method, path string, body any) response {
	c.t.Helper()
	resp, err := c.Try(c.t.Context(), method, path, body)
	if err != nil {
		c.t.Fatalf("%s %s: %v", method, path, err)
	}
	return resp
}

func (c client) Get(path string) response {
	c.t.Helper()
	return c.Do(http.MethodGet, path, nil)
}

func (c client) Post(path string, body any) response {
	c.t.Helper()
	return c.Do(http.MethodPost, path, body)
}

const chatPath = "/v1/chat/completions"

// Chat posts a chat request.
func (c client) Chat(body any) response {
	c.t.Helper()
	return c.Post(chatPath, body)
}

// Ask sends one user message and demands a 200.
func (c client) Ask(prompt string) response {
	c.t.Helper()
	return c.Chat(completion(user(prompt))).Want(http.StatusOK)
}

type response struct {
	Status int
	Header http.Header
	Body   string
	t      testing.TB
}

// Get reads a field of the body by its gjson path.
func (r response) Get(path string) gjson.Result { return gjson.Get(r.Body, path) }

// Text is the content of an unstreamed answer.
func (r response) Text() string { return r.Get("choices.0.message.content").String() }

// Want ends the test unless the answer has this status.
func (r response) Want(status int) response {
	r.t.Helper()
	if r.Status != status {
		r.t.Fatalf("status %d, want %d: %s", r.Status, status, r.Body)
	}
	return r
}

// WantError ends the test unless the answer is this error.
func (r response) WantError(status int, code string) response {
	r.t.Helper()
	if r.Status != status || r.Get("error.code").String() != code {
		r.t.Fatalf("got %d %s, want %d with code %s", r.Status, r.Body, status, code)
	}
	return r
}

// wantContains fails the test unless text has every one of parts.
func wantContains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("missing %q in:\n%s", part, text)
		}
	}
}

// wantEqual fails the test unless got is want.
func wantEqual[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

// model is a scripted upstream that remembers what it was sent.
type model struct {
	URL string // the base URL, with /v1

	mu       sync.Mutex
	requests []*scripted.Request
}

func startModel(t testing.TB, script scripted.Script) *model {
	m := &model{}
	server := httptest.NewServer(scripted.Script(func(ctx context.Context, req *scripted.Request) scripted.Reply {
		m.mu.Lock()
		m.requests = append(m.requests, req)
		m.mu.Unlock()
		return script(ctx, req)
	}))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	m.URL = server.URL + "/v1"
	return m
}

// Requests lists the chat requests so far, oldest first.
func (m *model) Requests() []*scripted.Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

// LastRequest is the newest of them.
func (m *model) LastRequest() *scripted.Request {
	requests := m.Requests()
	return requests[len(requests)-1]
}
