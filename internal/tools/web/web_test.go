package web

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"toolgate/internal/config"
	"toolgate/internal/policy"
	"toolgate/internal/tool"
)

// serve starts a loopback server, the only kind of place that these tests fetch from.
func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// call fetches target under a policy that lists only the server at listed.
func call(ctx context.Context, t *testing.T, listed, target string) (tool.Result, error) {
	t.Helper()
	p, err := policy.New(config.Policy{WebAllowPrivate: []string{strings.TrimPrefix(listed, "http://")}})
	if err != nil {
		t.Fatal(err)
	}
	args, _ := json.Marshal(arguments{URL: target})
	return Tools()[0].Run(ctx, &tool.Env{Policy: p}, args)
}

func get(t *testing.T, handler http.HandlerFunc) tool.Result {
	t.Helper()
	site := serve(t, handler)
	result, err := call(t.Context(), t, site, site)
	if err != nil {
		t.Fatal(err)
	}
	if result.Source.Kind != tool.FromWeb || !strings.HasPrefix(result.Source.Name, site) {
		t.Errorf("the result is not marked as outside content: %+v", result.Source)
	}
	return result
}

func page(contentType, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		_, _ = io.WriteString(w, body)
	}
}

func TestHTMLBecomesMarkdown(t *testing.T) {
	base, _ := url.Parse("https://example.com/docs/page")
	got, err := markdown(`<h1>Tides</h1><script>alert(1)</script><!-- aside --><p hidden>unseen</p>
		<p>See <a href="more">more</a>.<img src="data:image/png;base64,AAAA"></p>
		<table><tr><th>Port</th></tr><tr><td>Brest</td></tr></table>`, base)
	want := "# Tides\n\nSee [more](https://example.com/docs/more).\n\n| Port |\n|---|\n| Brest |"
	if err != nil || got != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestCharsets(t *testing.T) {
	padding := "<!--" + strings.Repeat(" ", 2000) + "-->"
	for _, c := range []struct{ contentType, body, want string }{
		{"text/html; charset=iso-8859-1", "caf\xe9", "café"},
		{"text/html", "<meta charset=shift_jis>\x93\xfa\x96\x7b", "日本"},
		{"text/html", padding + "café", "café"},
		{"text/plain", "caf\xe9", "café"},
		{"text/plain", "\xff\xfeh\x00i\x00", "hi"},
		{"application/json", `{"a":"<é>"}`, `{"a":"<é>"}`},
	} {
		if got := get(t, page(c.contentType, c.body)); got.Text != c.want || got.Outcome != "" {
			t.Errorf("%s: got %+v, want %q", c.contentType, got, c.want)
		}
	}
}

func TestFailuresAreExplained(t *testing.T) {
	for want, handler := range map[string]http.HandlerFunc{
		"image/png, not text": page("image/png", "\x89PNG\r\n\x1a\n\x00"),
		"HTTP 404":            http.NotFound,
		"5 redirects":         func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/", http.StatusFound) },
	} {
		if got := get(t, handler); got.Outcome != tool.Failed || !strings.Contains(got.Text, want) {
			t.Errorf("got %+v, want a failure that says %q", got, want)
		}
	}
}

func TestEndlessCompressedBodyIsCut(t *testing.T) {
	got := get(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		w.Header().Set("Content-Type", "text/plain")
		packer, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
		for err := error(nil); err == nil; err = packer.Flush() {
			_, _ = io.WriteString(packer, strings.Repeat("€", 1<<14))
		}
	})
	if len(got.Text) > maxBody+100 || !strings.HasSuffix(got.Text, "€\n\n[Only the first 2 MiB were read.]") {
		t.Errorf("got %d bytes that end in %q", len(got.Text), got.Text[len(got.Text)-50:])
	}
}

func TestMarkdownStaysInProportion(t *testing.T) {
	for name, body := range map[string]string{
		"spans":  `<table><tr><td colspan="99999999" rowspan="99999999">a</td></tr></table>`,
		"quotes": strings.Repeat("<blockquote>", 400) + strings.Repeat("a<br>", 500),
		"ragged": "<table><tr>" + strings.Repeat("<td>a", 1000) + strings.Repeat("<tr><td>a", 1000),
	} {
		if got := get(t, page("text/html", body)); got.Outcome != "" || len(got.Text) > 20*len(body) {
			t.Errorf("%s: %d bytes became %d, with outcome %q", name, len(body), len(got.Text), got.Outcome)
		}
	}
}

func TestUnlistedPrivateAddressIsDenied(t *testing.T) {
	private := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the private server was reached") })
	listed := serve(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, r.FormValue("to"), http.StatusFound) })
	for _, target := range []string{
		private,
		strings.Replace(private, "127.0.0.1", "[::ffff:127.0.0.1]", 1),
		listed + "?to=" + private,
		listed + "?to=" + strings.Replace(listed, "http", "gopher", 1),
	} {
		_, err := call(t.Context(), t, listed, target)
		if fault, ok := errors.AsType[*tool.Fault](err); !ok || fault.Outcome != tool.Refused {
			t.Errorf("%s: got %v, want it denied", target, err)
		}
	}
}

func TestCancellingEndsAFetch(t *testing.T) {
	aborted := errors.New("aborted")
	ctx, cancel := context.WithCancelCause(t.Context())
	site := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		cancel(aborted)
		<-r.Context().Done()
	})
	if _, err := call(ctx, t, site, site); !errors.Is(err, aborted) {
		t.Errorf("got %v, want the context's cause", err)
	}
}

// check opens no socket.
func TestCheck(t *testing.T) {
	p, _ := policy.New(config.Policy{})
	for target, want := range map[string]policy.Decision{
		"https://example.com/": policy.Allow, "file:///notes.txt": policy.Deny, "http://metadata.goog/": policy.Deny, "example.com": "",
	} {
		if got, err := check(t.Context(), &tool.Env{Policy: p}, arguments{target}); got.Decision != want || (err != nil) != (want == "") {
			t.Errorf("%s: got %v, %v; want %q", target, got, err, want)
		}
	}
}
