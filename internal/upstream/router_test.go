package upstream

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"toolgate/internal/chat"
	"toolgate/internal/config"
)

func TestTheFirstMatchingUpstreamServes(t *testing.T) {
	a, b := server("a"), server("b")
	a.Models, b.Models = []string{"gpt-*"}, []string{"gpt-4o", "*/llama*"}
	r := newRouter(t, &network{}, a, b)
	for model, want := range map[string]string{"gpt-4o": "a", "meta/llama-3": "b", "m": ""} {
		if got, _ := r.Route(model); got != want {
			t.Errorf("%s goes to %q, want %q", model, got, want)
		}
	}
	_, err := r.Complete(t.Context(), ask(t, ""))
	wantError(t, err, 404, "model_not_found")
}

func TestRetriesHonourRetryAfterAndEachIsMetered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := &network{replies: map[string][]answer{"a": {{status: 429, header: http.Header{"Retry-After": {"3"}}}, {status: 503}, {body: fine}}}}
		call, m := ask(t, ""), &meter{}
		call.Meter = m
		result, err := newRouter(t, n, server("a")).Complete(t.Context(), call)
		if err != nil || result.Reply.Text != "fine" {
			t.Fatal(result, err)
		}
		if pause := n.seen[1].at.Sub(n.seen[0].at); pause < 3*time.Second || pause > 4*time.Second {
			t.Errorf("waited %v", pause)
		}
		if m.holds != 3 || len(m.outcomes) != 3 || !m.outcomes[0].Refused || !m.outcomes[1].Refused || m.outcomes[2].Refused || result.Usage.Input != 5 {
			t.Errorf("%+v", m)
		}
	})
}

func TestWhatIsRetriedAndWhatFallsBack(t *testing.T) {
	for name, c := range map[string]struct {
		answer
		hosts string
	}{
		"a server error":      {answer{status: 500}, "a a a b"},
		"an error in a 200":   {answer{body: `{"error":{"message":"overloaded"}}`}, "a a a b"},
		"a long Retry-After":  {answer{status: 429, header: http.Header{"Retry-After": {"60"}}}, "a b"},
		"asked not to retry":  {answer{status: 500, header: http.Header{"X-Should-Retry": {"false"}}}, "a b"},
		"no quota":            {answer{status: 429, body: `{"error":{"code":"insufficient_quota"}}`}, "a b"},
		"no credit":           {refusal("Your credit balance is too low to access the API."), "a b"},
		"a quota's type":      {answer{status: 429, body: `{"error":{"type":"insufficient_quota","code":"credit_balance_exhausted"}}`}, "a b"},
		"credit, in a quote":  {refusal("Invalid value: Your credit balance is too low"), "a"},
		"a delay in the body": {answer{status: 429, body: `[{"error":{"message":"Slow.","details":[{},{"retryDelay":"37s"}]}}]`}, "a b"},
		"a delay in words":    {answer{status: 429, body: `{"error":{"message":"Please try again in 1m2.5s."}}`}, "a b"},
		"a refused key":       {answer{status: 401}, "a b"},
		"silence":             {answer{hang: true}, "a b"},
		"a web page":          {answer{body: "<html>Welcome</html>"}, "a b"},
		"a redirect":          {answer{status: 307, header: http.Header{"Location": {"http://c/v1/chat/completions"}}}, "a b"},
		"the client's fault":  {answer{status: 400}, "a"},
		"a break after words": {answer{body: firstChunk}, "a"},
	} {
		synctest.Test(t, func(t *testing.T) {
			n := &network{replies: map[string][]answer{"a": {c.answer}, "b": {{body: fine}}, "c": {{body: fine}}}}
			_, err := newRouter(t, n, server("a", "b"), server("b", "c"), server("c")).Complete(t.Context(), ask(t, `,"stream":true`))
			if n.hosts() != c.hosts || (err == nil) != strings.HasSuffix(c.hosts, "b") {
				t.Errorf("%s: went to %q, want %q: %v", name, n.hosts(), c.hosts, err)
			}
		})
	}
}

func TestAFailingUpstreamIsSkippedForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := &network{replies: map[string][]answer{"a": {{status: 401}, {body: fine}}, "b": {{body: fine}}}}
		r := newRouter(t, n, server("a", "b"), server("b"))
		call := ask(t, "")
		call.Rewrite = func(upstream string) []chat.Message { return []chat.Message{chat.User("for " + upstream)} }
		step := func(pin, wantUpstream, wantText string) {
			t.Helper()
			call.Pin = pin
			result, err := r.Complete(t.Context(), call)
			if text := n.last().body.Get("messages").First().Get("content").Text(); err != nil || result.Upstream != wantUpstream || text != wantText {
				t.Fatalf("%q went to %s: %v", text, result.Upstream, err)
			}
		}
		step("", "b", "for b")
		step("", "b", "for b")
		time.Sleep(shortestRest)
		step("b", "b", "hi")
		step("", "a", "hi")
		if n.hosts() != "a b b b a" {
			t.Error(n.hosts())
		}
	})
}

func TestTimeouts(t *testing.T) {
	for fields, want := range map[string]time.Duration{`,"stream":true`: time.Minute, ``: 5 * time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			n := &network{replies: map[string][]answer{"a": {{body: firstChunk, hang: true}}}}
			call, m, start := ask(t, fields), &meter{}, time.Now()
			call.Meter = m
			_, err := newRouter(t, n, server("a")).Complete(t.Context(), call)
			wantError(t, err, 504, "upstream_timeout")
			if usage := m.outcomes[0].Usage; time.Since(start) != want || !usage.Estimated || usage.Input == 0 || usage.Output == 0 {
				t.Errorf("after %v: %+v", time.Since(start), m.outcomes)
			}
		})
	}
}

func TestNeitherASlowClientNorALingeringServerIsATimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := &network{replies: map[string][]answer{"a": {{body: firstChunk + strings.Repeat("\n", 9000) + "data: [DONE]\n\n", hang: true}}}}
		call, start := ask(t, `,"stream":true`), time.Now()
		call.OnDelta = func(*chat.Delta) error { time.Sleep(time.Hour); return nil }
		if _, err := newRouter(t, n, server("a")).Complete(t.Context(), call); err != nil || time.Since(start) > time.Hour+time.Second {
			t.Errorf("after %v: %v", time.Since(start), err)
		}
	})
}

func TestTheCallersOwnErrorsComeBackUnchanged(t *testing.T) {
	own := errors.New("the caller's")
	for name, arrange := range map[string]func(*Call, *meter, context.CancelCauseFunc){
		"hold":  func(_ *Call, m *meter, _ context.CancelCauseFunc) { m.err = own },
		"delta": func(c *Call, _ *meter, _ context.CancelCauseFunc) { c.OnDelta = func(*chat.Delta) error { return own } },
		"cancel": func(c *Call, _ *meter, cancel context.CancelCauseFunc) {
			c.OnDelta = func(*chat.Delta) error { cancel(own); return nil }
		},
	} {
		n := &network{replies: map[string][]answer{"a": {{body: firstChunk, hang: true}}}}
		ctx, cancel := context.WithCancelCause(t.Context())
		call, m := ask(t, `,"stream":true`), &meter{}
		call.Meter = m
		arrange(&call, m, cancel)
		result, err := newRouter(t, n, server("a", "b"), server("b")).Complete(ctx, call)
		if !errors.Is(err, own) || len(n.seen) != len(m.outcomes) || (result.Usage.Output > 0) != (name != "hold") {
			t.Errorf("%s: %v, %+v", name, err, m)
		}
	}
}

func TestCredentialsGoOnlyWhereTheyBelong(t *testing.T) {
	for _, name := range []string{"API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"} {
		t.Setenv("OPENAI_"+name, "from-the-environment")
	}
	t.Setenv("OPENAI_CUSTOM_HEADERS", "X-Key: from-the-environment")
	synctest.Test(t, func(t *testing.T) {
		keyed := server("keyed")
		keyed.APIKey, keyed.Headers = "operator", map[string]string{"X-Team": "blue"}
		n := &network{}
		call := ask(t, "")
		call.Caller = Caller{CallerToken: "caller", Header: http.Header{"Authorization": {"Bearer caller"}, "Cookie": {"caller"}, "Openai-Project": {"caller"}, "Via": {"1.1 nginx"}}}
		_, _ = newRouter(t, n, server("own", "other", "keyed"), server("other"), keyed).Complete(t.Context(), call)
		want := map[string]string{"own": "Bearer caller", "other": "", "keyed": "Bearer operator"}
		for _, r := range n.seen {
			all := fmt.Sprint(r.Header)
			if r.Header.Get("Authorization") != want[r.URL.Host] || strings.Contains(all, "environment") || strings.Contains(all, "Cookie") ||
				strings.Contains(all, "caller") != (r.URL.Host == "own") || strings.Contains(all, "blue") != (r.URL.Host == "keyed") ||
				!strings.Contains(all, "[1.1 nginx 1.1 "+Via+"]") {
				t.Errorf("%s got %s", r.URL.Host, all)
			}
		}
		if len(n.seen) != 9 {
			t.Error(n.hosts())
		}
	})
}

func TestARefusedKeyIsTheOperatorsOrTheCallersProblem(t *testing.T) {
	const key = "sk-operators-key"
	u := server("a")
	n := &network{replies: map[string][]answer{"a": {
		{status: 401, body: `{"error":{"message":"Incorrect key sk-op***key"}}`}, {status: 400, body: `{"error":{"message":"bad header: Bearer ` + key + `"}}`}, {status: 401},
	}}}
	call := ask(t, "")
	call.CallerToken = "caller"
	open := newRouter(t, n, u)
	u.APIKey = key
	for _, want := range []chat.Error{{Status: 502, Code: "upstream_error"}, {Status: 400, Code: "invalid_request"}} {
		_, err := newRouter(t, n, u).Complete(t.Context(), call)
		if told := wantError(t, err, want.Status, want.Code); strings.Contains(told, "sk-op") {
			t.Errorf("the client reads %s", told)
		}
	}
	_, err := open.Complete(t.Context(), call)
	wantError(t, err, 401, "invalid_api_key")
}

func TestAddressing(t *testing.T) {
	for _, c := range []struct{ base, version, api, want, header string }{
		{"http://h", "", "", "http://h/chat/completions", "Authorization"},
		{"http://h/v1beta/openai/", "", "", "http://h/v1beta/openai/chat/completions", "Authorization"},
		{"http://h/v1?team=a", "", "", "http://h/v1/chat/completions?team=a", "Authorization"},
		{"https://r.openai.azure.com", "", "", "https://r.openai.azure.com/openai/v1/chat/completions", "Api-Key"},
		{"https://r.openai.azure.com/openai/v1", "", "", "https://r.openai.azure.com/openai/v1/chat/completions", "Api-Key"},
		{"http://h", "v", "", "http://h/openai/deployments/..%2Fm/chat/completions?api-version=v", "Api-Key"},
		{"http://h/openai", "v", "responses", "http://h/openai/responses?api-version=v", "Api-Key"},
		{"http://h/openai/deployments/d?api-version=v", "", "", "http://h/openai/deployments/d/chat/completions?api-version=v", "Api-Key"},
	} {
		synctest.Test(t, func(t *testing.T) {
			n, call := &network{}, ask(t, "")
			call.Request.Model = "../m"
			_, _ = newRouter(t, n, config.Upstream{BaseURL: c.base, APIVersion: c.version, API: c.api, APIKey: "k", Models: []string{"*"}}).Complete(t.Context(), call)
			if r := n.last(); r.URL.String() != c.want || r.Header.Get(c.header) == "" || r.Header.Get("Api-Key") != "" && r.Header.Get("Authorization") != "" {
				t.Errorf("%s: %s %v", c.base, r.URL, r.Header)
			}
		})
	}
}

func TestForwardRepeatsOnlyWhatMayBeRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := &network{replies: map[string][]answer{"a": {{status: 503}}, "b": {{header: http.Header{"Set-Cookie": {"x"}}, body: "{}"}}}}
		r := newRouter(t, n, server("a", "b"), server("b"))
		out, err := r.Forward(t.Context(), Passage{Model: "m", Method: "POST", Route: "embeddings", Query: "x=1", Body: []byte("[1]"), Repeatable: true})
		if err != nil || out.Body.Close() != nil || len(out.Header) > 0 || n.last().URL.String() != "http://b/v1/embeddings?x=1" || string(n.last().body) != "[1]" {
			t.Fatal(out, err)
		}
		_, err = r.Forward(t.Context(), Passage{Method: "POST", Route: "batches"})
		wantError(t, err, 502, "upstream_error")
		_, err = r.Forward(t.Context(), Passage{Method: "GET", Route: "files/../../admin"})
		if wantError(t, err, 400, "invalid_request"); n.hosts() != "a a a b a" {
			t.Error(n.hosts())
		}
	})
}
