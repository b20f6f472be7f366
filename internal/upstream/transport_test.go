package upstream

import (
	"compress/gzip"
	"compress/zlib"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"toolgate/internal/chat"
	"toolgate/internal/config"
)

func at(url string, models ...string) config.Upstream {
	return config.Upstream{Name: url, BaseURL: url, Models: models}
}

func TestConnectionsAreReusedAfterABurstOfStreams(t *testing.T) {
	for protocol, streams := range map[int]int{1: 150, 2: 50} {
		var connections atomic.Int32
		var arrived sync.WaitGroup
		s := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.ProtoMajor != protocol {
				t.Errorf("spoke %s", r.Proto)
			}
			arrived.Done()
			arrived.Wait()
			_, _ = io.WriteString(w, firstChunk+"data: [DONE]\n\n")
			w.(http.Flusher).Flush()
		}))
		s.Config.ConnContext = func(ctx context.Context, _ net.Conn) context.Context { connections.Add(1); return ctx }
		transport := newTransport()
		if s.EnableHTTP2 = protocol == 2; s.EnableHTTP2 {
			s.StartTLS()
			transport.TLSClientConfig = s.Client().Transport.(*http.Transport).TLSClientConfig
		} else {
			s.Start()
		}
		t.Cleanup(s.Close)
		r := newRouter(t, transport, at(s.URL, "*"))
		for range 3 {
			arrived.Add(streams)
			var calls sync.WaitGroup
			for range streams {
				calls.Go(func() {
					if _, err := r.Complete(t.Context(), ask(t, `,"stream":true`)); err != nil {
						t.Error(err)
					}
				})
			}
			calls.Wait()
		}
		// A connection is given up if its end is slow to come, so not every one need be reused.
		if n := int(connections.Load()); n >= 3*streams {
			t.Errorf("HTTP/%d: %d connections for three bursts of %d", protocol, n, streams)
		}
	}
}

func TestOnlyARedirectThatRepeatsTheRequestAtItsOriginIsFollowed(t *testing.T) {
	for route, want := range map[string]int32{"307/moved": 2, "308/moved": 2, "302/moved": 1, "307": 1, "307/307/307/307/307/moved": 4} {
		var calls atomic.Int32
		s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			calls.Add(1)
			body, _ := io.ReadAll(r.Body)
			if user, password, _ := r.BasicAuth(); user != "ann" || password != "p@ss" || len(body) == 0 {
				t.Errorf("%s got %q from %s:%s", r.URL, body, user, password)
			}
			step, rest, more := strings.Cut(strings.TrimSuffix(r.URL.Path[1:], "/chat/completions"), "/")
			if more {
				w.Header().Set("Location", "/"+rest)
			}
			if status, err := strconv.Atoi(step); err == nil {
				w.WriteHeader(status)
			}
			_, _ = io.WriteString(w, fine)
		}))
		defer s.Close()
		_, err := newRouter(t, nil, at(strings.Replace(s.URL, "//", "//ann:p%40ss@", 1)+"/"+route, "*")).Complete(t.Context(), ask(t, ""))
		if calls.Load() != want || (err == nil) != (want == 2) {
			t.Errorf("%s took %d calls, and gave %v", route, calls.Load(), err)
		}
	}
}

func TestAServerWithoutTLSIsNamedAsSuch(t *testing.T) {
	s := httptest.NewServer(http.NotFoundHandler())
	defer s.Close()
	_, err := newRouter(t, nil, at(strings.Replace(s.URL, "http:", "https:", 1), "*")).Complete(t.Context(), ask(t, ""))
	if err == nil || !strings.Contains(err.Error(), "may have to begin with http://") {
		t.Error(err)
	}
}

func TestCompressedAnswersAreRead(t *testing.T) {
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var out io.WriteCloser
		if r.Header.Get("Accept-Encoding") == "gzip" {
			w.Header().Set("Content-Encoding", "gzip")
			out = gzip.NewWriter(w)
		} else {
			w.Header().Set("Content-Encoding", "deflate")
			out = zlib.NewWriter(w)
		}
		_, _ = io.WriteString(out, fine)
		out.Close()
	}))
	defer s.Close()
	for _, fields := range []string{"", `,"stream":true`} {
		if result, err := newRouter(t, nil, at(s.URL, "*")).Complete(t.Context(), ask(t, fields)); err != nil || result.Reply.Text != "fine" {
			t.Error(result, err)
		}
	}
}

func TestAnOpenStreamDoesNotPinItsRequest(t *testing.T) {
	const size = 16 << 20
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if n, _ := io.Copy(io.Discard, r.Body); n < size || n != r.ContentLength {
			t.Errorf("got %d bytes of %d", n, r.ContentLength)
		}
		if r.URL.Path != "/moved" {
			http.Redirect(w, r, "/moved", http.StatusPermanentRedirect)
			return
		}
		_, _ = io.WriteString(w, firstChunk+"data: [DONE]\n\n")
	}))
	defer s.Close()
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	call := ask(t, `,"stream":true,"padding":"`+strings.Repeat("x", size)+`"`)
	before, during := heap(), int64(0)
	call.OnDelta = func(*chat.Delta) error { during = heap(); return nil }
	if _, err := newRouter(t, nil, at(s.URL, "*")).Complete(t.Context(), call); err != nil || during-before > size/2 {
		t.Errorf("the heap grew by %d bytes: %v", during-before, err)
	}
}

func TestModelsAreMergedByTheirRoutes(t *testing.T) {
	listing := func(status int, body string) string {
		s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		}))
		t.Cleanup(s.Close)
		return s.URL
	}
	down := listing(500, "")
	r := newRouter(t, nil, at(listing(200, `{"data":[{"id":"a1","x":1},{"id":"b1"}]}`), "a*"), at(down, "named"), at(listing(200, `[{"id":"a1"},{"id":"b1"}]`), "*"))
	models, err := r.Models(t.Context(), "")
	var got []string
	for _, raw := range models {
		var model struct{ ID, Object string }
		_ = json.Unmarshal(raw, &model)
		got = append(got, model.Object+" "+model.ID)
	}
	if err != nil || strings.Join(got, ", ") != "model a1, model named, model b1" || !strings.Contains(string(models[0]), `"x":1`) {
		t.Errorf("%s, %v", models, err)
	}
	if report := r.Probe(t.Context()); report[0].Models != 2 || report[0].Err != nil || report[1].Err == nil {
		t.Errorf("%+v", report)
	}
	_, err = newRouter(t, nil, at(down, "*")).Models(t.Context(), "")
	wantError(t, err, 502, "upstream_error")
}

// BenchmarkComplete is the cost of a plain call, with no network.
func BenchmarkComplete(b *testing.B) {
	n := &network{replies: map[string][]answer{"a": {{body: fine}}}}
	r, call := newRouter(b, n, server("a")), ask(b, oneTool)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := r.Complete(b.Context(), call); err != nil {
			b.Fatal(err)
		}
		n.seen = n.seen[:0]
	}
}
