package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

func TestOtherRoutes(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		calls.Add(1)
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"asked": %q, "body": %q, "usage": {"prompt_tokens": 8, "total_tokens": 8}}`, r.Method+" "+r.URL.RequestURI(), body)
	}))
	defer upstream.Close()
	p := startProxy(t, setup{Upstream: upstream.URL + "/v1", Config: `
models: [{name: embedder, input_usd_per_mtok: 1000, output_usd_per_mtok: 0}]
keys:
  - name: team
    key: key-team-0123456789
    models: [embedder, unpriced, voice]
    forward_routes: [/v1/audio/speech]
    budgets: [{usd: 1, per: total}, {requests: 2, per: total}]
`})
	team := p.As("key-team-0123456789")

	t.Run("embeddings are metered", func(t *testing.T) {
		team, body := team.In(t), object{"model": "embedder", "input": "some text"}
		team.Post("/v1/embeddings", with(body, "model", "unpriced")).WantError(http.StatusBadRequest, "model_not_priced")
		team.Post("/v1/embeddings", with(body, "model", "other")).WantError(http.StatusForbidden, "model_not_allowed")

		team.Post("/v1/embeddings", with(body, "model", strings.Repeat("m", 257))).WantError(http.StatusBadRequest, "invalid_request")

		resp := team.Post("/v1/embeddings", body).Want(http.StatusOK)
		wantEqual(t, "cost", resp.Header.Get("X-Toolgate-Cost-Usd"), "0.008")
		wantEqual(t, "requests left", resp.Header.Get("X-Ratelimit-Remaining-Requests"), "1")
		wantEqual(t, "balance", team.Get("/v1/budget").Get("budgets.0").Raw, `{"unit":"usd","per":"total","limit":1,"spent":0.008,"held":0,"resets_at":null}`)
	})

	t.Run("only the listed routes are forwarded", func(t *testing.T) {
		team := team.In(t)
		resp := team.Post("/v1/audio/speech?x=1", `{"model":"voice"}`).Want(http.StatusOK)
		wantEqual(t, "what the upstream got", resp.Get("[asked,body]").Raw, `["POST /v1/audio/speech?x=1","{\"model\":\"voice\"}"]`)

		before := calls.Load()
		team.Post("/v1/audio/speech", `{"model":"other"}`).WantError(http.StatusForbidden, "model_not_allowed")
		for _, path := range []string{"/v1/batches", "/v1/audio/speeches", "/v1/audio/speech/../../chat/completions", "/v1/audio/speech/%252e%252e/x", "/v1/chat/completions/"} {
			team.Post(path, `{}`).WantError(http.StatusNotFound, "unknown_route")
		}
		wantEqual(t, "upstream calls", calls.Load(), before)
	})
}
