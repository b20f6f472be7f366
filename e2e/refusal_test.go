package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"toolgate/internal/scripted"
)

// sendRaw writes the start of a request by hand, and reads the answer while the rest is outstanding.
func sendRaw(t *testing.T, p *proxy, headers, body string) response {
	t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(p.URL, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: localhost\r\n%s\r\n\r\n%s", chatPath, headers, body)
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	raw, _ := io.ReadAll(resp.Body)
	return response{Status: resp.StatusCode, Header: resp.Header, Body: string(raw), t: t}
}

func TestBadInputCostsNothing(t *testing.T) {
	t.Parallel()
	m := startModel(t, scripted.Shell)
	p := startProxy(t, setup{Upstream: m.URL, Config: "max_request_size: 64KiB"})

	const hi = `"messages":[{"role":"user","content":"hi"}]`
	for body, cause := range map[string]string{
		``:                                       "",
		`{"model":"m",`:                          "JSON",
		`[]`:                                     "object",
		`{` + hi + `}`:                           "model",
		`{"model":7,` + hi + `}`:                 "model",
		`{"model":"m"}`:                          "messages",
		`{"model":"m","messages":[]}`:            "messages",
		`{"model":"m","messages":"hi"}`:          "messages",
		`{"model":"m","stream":"y",` + hi + `}`:  "stream",
		`{"model":"m","MODEL":"n",` + hi + `}`:   "odel",
		`{"model":"m","user":"a\nb",` + hi + `}`: "end user",
		`{"model":"m",` + hi + `,"x":` + strings.Repeat("[", 201) + strings.Repeat("]", 201) + `}`: "200",
	} {
		resp := p.Chat(body).WantError(http.StatusBadRequest, "invalid_request")
		wantContains(t, resp.Get("error.message").String(), cause)
		wantEqual(t, "envelope", resp.Get("error.@keys").Raw, `["message","type","param","code"]`)
		wantContains(t, resp.Header.Get("X-Request-Id"), "req_")
	}

	sendRaw(t, p, "Content-Length: 99999999999", "").WantError(http.StatusRequestEntityTooLarge, "request_too_large")
	chunk := strings.Repeat(" ", 65<<10)
	sendRaw(t, p, "Transfer-Encoding: chunked", fmt.Sprintf("%x\r\n%s\r\n0\r\n\r\n", len(chunk), chunk)).WantError(http.StatusRequestEntityTooLarge, "request_too_large")
	sendRaw(t, p, "Content-Length: 100", `{"model":`).WantError(http.StatusRequestTimeout, "request_timeout")
	wantEqual(t, "upstream calls", len(m.Requests()), 0)
}

func TestOpenModeIsForThisMachine(t *testing.T) {
	t.Parallel()
	m := startModel(t, scripted.Shell)
	p := startProxy(t, setup{Upstream: m.URL})

	for header, value := range map[string]string{"Host": "rebound.example", "Origin": "https://page.example", "Sec-Fetch-Site": "cross-site"} {
		p.With(header, value).Chat(completion(user("hi"))).WantError(http.StatusForbidden, "origin_not_allowed")
	}
	wantEqual(t, "upstream calls", len(m.Requests()), 0)

	// Each caller's token goes upstream, and makes a tenant.
	session := "/v1/sessions/" + p.As("token-one").Ask("$ true").Get("toolgate.session").String()
	wantEqual(t, "the upstream's token", m.LastRequest().Header.Get("Authorization"), "Bearer token-one")
	p.As("token-one").Get(session).Want(http.StatusOK)
	p.As("token-two").Get(session).WantError(http.StatusNotFound, "session_not_found")
}

func TestAMadeUpTokenBringsNoFreshBudget(t *testing.T) {
	t.Parallel()
	m := startModel(t, scripted.Shell)
	p := startProxy(t, setup{Config: fmt.Sprintf(`
upstreams:
  - {name: paid, base_url: %[1]s, api_key: the-operators-key, models: [scripted]}
  - {name: local, base_url: %[1]s}
profiles: {default: {budgets: [{requests: 1, per: total}]}}
`, m.URL)})
	p.As("token-one").Ask("hi")
	wantEqual(t, "the upstream's token", m.LastRequest().Header.Get("Authorization"), "Bearer the-operators-key")
	p.As("token-two").Chat(completion(user("hi"))).WantError(http.StatusPaymentRequired, "budget_exhausted")
}

func TestKeysGuardTheProxy(t *testing.T) {
	t.Parallel()
	m := startModel(t, scripted.Shell)
	p := startProxy(t, setup{Upstream: m.URL, Config: `
keys:
  - {name: good, key: key-good-0123456789, profile: chat}
  - {name: old, key: key-old-0123456789, expires_at: 2020-01-01}
  - {name: narrow, key: key-narrow-0123456789, models: [other-*], inject: on_request}
`})
	hi, good, narrow := completion(user("hi")), p.As("key-good-0123456789"), p.As("key-narrow-0123456789")

	for _, c := range []client{p.client, p.As("key-wrong-0123456789"), p.As("key-old-0123456789")} {
		c.Chat(hi).WantError(http.StatusUnauthorized, "invalid_api_key")
		c.Get("/v1/models").WantError(http.StatusUnauthorized, "invalid_api_key")
	}
	narrow.Chat(hi).WantError(http.StatusForbidden, "model_not_allowed")
	good.Get("/v1/fine_tuning/jobs").WantError(http.StatusNotFound, "unknown_route")
	good.Get(chatPath).WantError(http.StatusMethodNotAllowed, "method_not_allowed")
	good.Do(http.MethodDelete, "/v1/sessions/r/files/f", nil).WantError(http.StatusMethodNotAllowed, "method_not_allowed")
	p.Do(http.MethodDelete, "/v1/sessions/r/files/f", nil).WantError(http.StatusUnauthorized, "invalid_api_key")
	wantEqual(t, "upstream calls", len(m.Requests()), 0)

	good.Post("/chat/completions", hi).Want(http.StatusOK)
	wantEqual(t, "the upstream's token", m.LastRequest().Header.Get("Authorization"), "")
	wantEqual(t, "models", good.Get("/v1/models").Get("data.#.id").Raw, `["scripted","scripted+notools"]`)
	wantEqual(t, "one model", good.Get("/v1/models/scripted").Get("id").String(), "scripted")
	wantEqual(t, "models of a narrow key", narrow.Get("/v1/models").Get("data").Raw, "[]")

	for model, offered := range map[string]bool{"other-1": false, "other-1+tools": true} {
		narrow.Chat(with(hi, "model", model)).Want(http.StatusOK)
		wantEqual(t, "tools offered to "+model, len(m.LastRequest().Tools()) > 0, offered)
	}

	preflight := p.With("Origin", "https://page.example").Do(http.MethodOptions, chatPath, nil).Want(http.StatusNoContent)
	wantContains(t, preflight.Header.Get("Access-Control-Allow-Headers"), "Authorization")
	p.Get("/healthz").Want(http.StatusOK)
}

func TestWrongUsageAndConfigExitWithTwo(t *testing.T) {
	t.Parallel()
	p := newProxy(t, setup{})
	for yaml, cause := range map[string]string{
		"sandbox: {pool_sise: 1}":                                  "pool_size",
		"upstreams: [{name: me, base_url: '" + p.URL + "/v1'}]":    "own address",
		"profiles: {default: {policy: {deny_paths: ['[a']}}}":      "deny_paths",
		"profiles: {default: {instructions: 'Use $GITHUB_TOKEN'}}": "GITHUB_TOKEN",
	} {
		p.WriteConfig(yaml)
		out, status := p.Run("--config", p.ConfigFile)
		wantEqual(t, "exit status for "+yaml, status, 2)
		wantContains(t, out, cause)
	}
	_, status := p.Run("--no-such-flag")
	wantEqual(t, "exit status for an unknown flag", status, 2)
	out, status := p.Run("version")
	wantEqual(t, "exit status of version", status, 0)
	wantContains(t, out, "toolgate ")
}
