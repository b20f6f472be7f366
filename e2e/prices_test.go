package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"toolgate/internal/testenv"
)

// startEchoVendor is an upstream that reports what it is told to: the prompt of
// a call, or the input of an embedding, is the JSON of its answer's own fields.
func startEchoVendor(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		answer := object{"choices": []object{{"message": assistant(""), "finish_reason": "stop"}}, "data": []object{}}
		_ = json.Unmarshal([]byte(gjson.GetBytes(body, "[messages.0.content,input].0").String()), &answer)
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(answer)
	}))
	t.Cleanup(server.Close)
	return server.URL + "/v1"
}

// startBrokenUpstream answers every request with 503.
func startBrokenUpstream(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "600")
		http.Error(w, `{"error":{"message":"loading"}}`, http.StatusServiceUnavailable)
	}))
	t.Cleanup(server.Close)
	return server.URL + "/v1"
}

// billed is a request for which an echo vendor reports usage.
func billed(model, usage string) object {
	return with(completion(user(`{"usage":`+usage+`}`)), "model", model)
}

func costOf(r response) int64 {
	r.t.Helper()
	return nanos(gjson.Parse(r.Want(http.StatusOK).Header.Get("X-Toolgate-Cost-USD")).Float())
}

const millionIn = `{"prompt_tokens":1000000,"completion_tokens":0}`

// plainSettings have no tools, a key with the given budget in dollars, and one without limits.
func plainSettings(usd float64) string {
	return fmt.Sprintf(`
sandbox: {pool_size: 0}
profiles: {default: {tools: []}}
keys: [{name: payer, key: %s, budgets: [{usd: %v, per: total}]}, {name: unlimited, key: %s}]`, payerKey, usd, unlimitedKey)
}

func TestACallIsChargedWhatItsVendorCharges(t *testing.T) {
	t.Parallel()
	p := startProxy(t, setup{Config: plainSettings(1000) + fmt.Sprintf(`
upstreams:
  - {name: groq, base_url: %[1]s, vendor: groq, models: ["openai/*"]}
  - {name: any, base_url: %[1]s}
models:
  - {name: claude-opus-5, input_usd_per_mtok: 2, output_usd_per_mtok: 10}
  - {name: mine, input_usd_per_mtok: 1, cache_write_usd_per_mtok: 3, output_usd_per_mtok: 4,
     tiers: [{above_tokens: 200000, input_usd_per_mtok: 2, output_usd_per_mtok: 6}]}
  - {name: mine, upstream: groq, input_usd_per_mtok: 99}`, startEchoVendor(t))})
	payer := p.As(payerKey)
	const anthropic = `{"input_tokens":10,"cache_read_input_tokens":90000,"cache_creation_input_tokens":50000,"output_tokens":1}`
	var total int64
	for name, c := range map[string]struct {
		request object
		want    float64
	}{
		"your own key behind OpenRouter": {billed("x-ai/grok-4.7", `{"prompt_tokens":9,"completion_tokens":9,"cost":0,"is_byok":true,"cost_details":{"upstream_inference_cost":0.45}}`), 0.45},
		"usage in Anthropic's form":      {billed("claude-sonnet-4-5", anthropic), (10*3 + 90_000*0.3 + 50_000*3.75 + 15) / 1e6},
		"a price by hand, and the cache": {billed("claude-opus-5", anthropic), (10*2 + 90_000*0.2 + 50_000*2.5 + 10) / 1e6},
		"a write rate by hand":           {billed("mine", anthropic), (10 + 90_000 + 50_000*3 + 4) / 1e6},
		"a tier by hand":                 {billed("mine", `{"prompt_tokens":300000,"completion_tokens":1000}`), 0.606},
		"Groq's price":                   {billed("openai/gpt-oss-120b", `{"prompt_tokens":100000,"completion_tokens":10000}`), 0.0401},
		"a long prompt":                  {billed("gpt-5.4", `{"prompt_tokens":300000,"completion_tokens":1000}`), 1.5225},
		"priority":                       {billed("gpt-5.4", `{"prompt_tokens":1000,"completion_tokens":1000},"service_tier":"priority"`), 0.035},
	} {
		got := costOf(payer.Chat(c.request))
		wantEqual(t, "the cost of "+name, got, nanos(c.want))
		total += got
	}
	for _, model := range []string{"gpt-6-sol", "claude-opus-5-5", "mistral-large-latest"} {
		got := costOf(payer.Chat(billed(model, `{"prompt_tokens":10,"completion_tokens":10}`)))
		wantEqual(t, "whether "+model+" has a cost", got > 0, true)
		total += got
	}
	embedding := costOf(payer.Post("/v1/embeddings", object{"model": "text-embedding-3-small", "input": `{"usage":{"prompt_tokens":5000}}`}))
	wantEqual(t, "the cost of an embedding", embedding, nanos(0.0001))
	wantEqual(t, "what is spent", awaitSettled(payer), total+embedding)

	t.Run("a call without a price is marked", func(t *testing.T) {
		payer.In(t).Chat(billed("unheard-of", millionIn)).WantError(http.StatusBadRequest, "model_not_priced")
		unlimited := p.As(unlimitedKey).In(t)
		resp := unlimited.Chat(billed("unheard-of", millionIn)).Want(http.StatusOK)
		wantEqual(t, "the header", resp.Header.Get("X-Toolgate-Unpriced"), "true")
		reported := unlimited.Chat(billed("unheard-of", `{"prompt_tokens":1,"cost":0.5}`))
		wantEqual(t, "the header beside a reported cost", reported.Header.Get("X-Toolgate-Unpriced"), "")
		testenv.Eventually(t, "the report to mark it", func() bool {
			return strings.Contains(p.Admin.Get("/admin/usage?key=unlimited").Body, `"unpriced_calls":1`)
		})
		trails, _ := filepath.Glob(filepath.Join(p.DataDir, "audit", "*.jsonl"))
		trail, _ := os.ReadFile(trails[0])
		wantContains(t, string(trail), `"unpriced":true`)
	})
}

func TestAFallbackIsHeldAndChargedAtItsOwnPrice(t *testing.T) {
	t.Parallel()
	p := startProxy(t, setup{Config: plainSettings(1) + fmt.Sprintf(`
upstreams:
  - {name: a, base_url: %[1]s, models: [llama3], fallbacks: [cloud]}
  - {name: b, base_url: %[1]s, models: [qwen3], fallbacks: [{upstream: openai, model: gpt-4o}]}
  - {name: c, base_url: %[1]s, fallbacks: [openai]}
  - {name: cloud, base_url: %[2]s, models: []}
  - {name: openai, base_url: %[2]s, models: [], vendor: openai}
models: [{name: "*", input_usd_per_mtok: 0, output_usd_per_mtok: 0}]`, startBrokenUpstream(t), startEchoVendor(t))})
	payer, reported := p.As(payerKey), billed("llama3", `{"prompt_tokens":9,"completion_tokens":9,"cost":0.75}`)

	wantEqual(t, "the cost of another model", costOf(payer.Chat(billed("qwen3", `{"prompt_tokens":40,"completion_tokens":10}`))), nanos(0.0002))
	embedding := object{"model": "text-embedding-3-small", "input": `{"usage":{"prompt_tokens":50}}`}
	wantEqual(t, "the cost of an embedding", costOf(payer.Post("/v1/embeddings", embedding)), nanos(0.000001))
	wantEqual(t, "the reported cost", costOf(payer.Chat(reported)), nanos(0.75))
	payer.Chat(reported).WantError(http.StatusPaymentRequired, "budget_exhausted")
	wantEqual(t, "what is spent", awaitSettled(payer), nanos(0.750201))
}

func TestAPriceIsSetForAllReplicasWithoutARestart(t *testing.T) {
	t.Parallel()
	s := setup{Upstream: startEchoVendor(t), Config: plainSettings(1000) + "\nredis: " + testenv.Redis(t).URL() + `
prices: {default: {input_usd_per_mtok: 9, output_usd_per_mtok: 9}}`}
	here, there := startProxy(t, s), startProxy(t, s)
	const model, path = "acme/new", "/admin/models/acme/new"
	awaitCost := func(usd float64) {
		t.Helper()
		testenv.Eventually(t, fmt.Sprint("a call to cost $", usd), func() bool { return costOf(there.As(payerKey).Chat(billed(model, millionIn))) == nanos(usd) })
	}
	wantEqual(t, "the source at first", here.Admin.Get(path).Get("data.0.source").String(), "default")
	awaitCost(9)

	here.Admin.Do(http.MethodPut, path, object{"input_usd_per_mtok": -1}).WantError(http.StatusBadRequest, "invalid_request")
	here.Admin.Do(http.MethodPut, path, object{"input_usd_per_mtok": 0.5, "output_usd_per_mtok": 2}).Want(http.StatusOK)
	awaitCost(0.5)
	wantEqual(t, "the list", there.Admin.Get("/admin/models").Get("data.#.[name,source,input_usd_per_mtok]").Raw, `[["acme/new","admin",0.5]]`)
	shown, _ := there.Run("prices", "show", "--config", there.ConfigFile, model)
	wantContains(t, shown, "the admin API", "$0.50")

	here.Admin.Do(http.MethodDelete, "/admin/models/acme%2Fnew", nil).Want(http.StatusNoContent)
	here.Admin.Do(http.MethodDelete, path, nil).WantError(http.StatusNotFound, "price_not_found")
	awaitCost(9)
}

func TestAFeedIsFetchedOnlyWhenAskedAndOnlyASoundOneCounts(t *testing.T) {
	t.Parallel()
	var input, fetches atomic.Int64
	feed := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fetches.Add(1)
		fmt.Fprintf(w, `[{"id":"openai","models":[{"id":"gpt-4o","match":{"equals":"gpt-4o"},"prices":{"input_mtok":%d,"output_mtok":10}}]}]`, input.Load())
	}))
	t.Cleanup(feed.Close)
	p := newProxy(t, setup{Config: plainSettings(1000) + fmt.Sprintf("\nprices: {url: %s}\nupstreams: [{name: main, base_url: %s}]", feed.URL, startEchoVendor(t))})
	run := func(want int, args ...string) string {
		t.Helper()
		out, status := p.Run(append(args, "--config", p.ConfigFile)...)
		wantEqual(t, "the exit status after "+out, status, want)
		return out
	}
	cost := func() int64 { return costOf(p.As(unlimitedKey).Chat(billed("gpt-4o", millionIn))) }

	wantContains(t, run(0, "prices", "show", "gpt-5.4"), "gpt-5.4 on main", "built-in", "as of 20", "input above 272000", "priority")
	wantContains(t, run(1, "prices", "show", "unheard-of"), "no price")
	wantEqual(t, "the fetches for a look", fetches.Load(), 0)

	input.Store(3)
	p.Start()
	testenv.Eventually(t, "the feed's price to count", func() bool { return cost() == nanos(3) })
	input.Store(4)
	run(0, "prices", "update")
	testenv.Eventually(t, "the newer price to count", func() bool { return cost() == nanos(4) })

	input.Store(4000)
	wantContains(t, run(1, "prices", "update"), "implausible", "gpt-4o")
	p.Stop()
	p.Start()
	wantEqual(t, "the cost after a bad feed and a restart", cost(), nanos(4))
	wantContains(t, p.Admin.Get("/admin/models").Get("table.error").String(), "implausible")
	wantContains(t, run(0, "doctor"), "warn  prices", "implausible")
}
