package upstream

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"toolgate/internal/chat"
	"toolgate/internal/config"
	"toolgate/internal/rawjson"
)

const (
	fine       = `{"choices":[{"message":{"content":"fine"},"finish_reason":"stop"}],"usage":{"prompt_tokens":5,"completion_tokens":2}}`
	firstChunk = "data: {\"choices\":[{\"delta\":{\"content\":\"Some words\"}}]}\n\n"
)

// network stands in for every server, with no sockets, so that synctest can run the clock.
type network struct {
	replies map[string][]answer // by host; the last one repeats
	seen    []request
}

type answer struct {
	status int
	header http.Header
	body   string
	hang   bool // after the body, until the call is cancelled
}

type request struct {
	*http.Request
	body rawjson.Value
	at   time.Time
}

func (n *network) RoundTrip(r *http.Request) (*http.Response, error) {
	var sent []byte
	if r.Body != nil {
		sent, _ = io.ReadAll(r.Body)
		r.Body.Close()
	}
	n.seen = append(n.seen, request{r, sent, time.Now()})
	queue := n.replies[r.URL.Host]
	if len(queue) == 0 {
		return nil, errors.New("connection refused")
	}
	if len(queue) > 1 {
		n.replies[r.URL.Host] = queue[1:]
	}
	a := queue[0]
	var body io.Reader = strings.NewReader(a.body)
	if a.hang {
		body = io.MultiReader(body, silence{r.Context()})
	}
	return &http.Response{StatusCode: max(a.status, 200), Header: a.header, Body: io.NopCloser(body), Request: r}, nil
}

func (n *network) hosts() string {
	var hosts []string
	for _, r := range n.seen {
		hosts = append(hosts, r.URL.Host)
	}
	return strings.Join(hosts, " ")
}

func (n *network) last() request { return n.seen[len(n.seen)-1] }

type silence struct{ ctx context.Context }

func (s silence) Read([]byte) (int, error) {
	<-s.ctx.Done()
	return 0, s.ctx.Err()
}

func server(name string, fallbacks ...string) config.Upstream {
	u := config.Upstream{Name: name, BaseURL: "http://" + name + "/v1", Models: []string{"*"}, Timeout: time.Minute}
	for _, fallback := range fallbacks {
		to, model, _ := strings.Cut(fallback, ":")
		u.Fallbacks = append(u.Fallbacks, config.Fallback{Upstream: to, Model: model})
	}
	return u
}

func newRouter(t testing.TB, transport http.RoundTripper, upstreams ...config.Upstream) *Router {
	t.Helper()
	r, err := New(upstreams, Options{Transport: transport})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	return r
}

// ask returns a call with further fields, each after a comma.
func ask(t testing.TB, fields string) Call {
	t.Helper()
	r, err := chat.Parse([]byte(`{"model":"m","messages":[{"role":"user","content":"hi"}]` + fields + `}`))
	if err != nil {
		t.Fatal(err)
	}
	return Call{Request: r, OwnTools: len(r.Tools), OnDelta: func(*chat.Delta) error { return nil }}
}

type meter struct {
	limit    int
	err      error
	holds    int
	outcomes []Outcome
}

func (m *meter) Hold(context.Context, Attempt) (int, error) {
	m.holds++
	return m.limit, m.err
}

func (m *meter) Settle(ctx context.Context, o Outcome) {
	if ctx.Err() == nil {
		m.outcomes = append(m.outcomes, o)
	}
}

// wantError returns what the client reads.
func wantError(t *testing.T, err error, status int, code string) string {
	t.Helper()
	e, ok := errors.AsType[*chat.Error](err)
	if !ok || e.Status != status || e.Code != code {
		t.Fatalf("got %#v, want %d %s", err, status, code)
	}
	return string(e.AppendJSON(nil))
}
