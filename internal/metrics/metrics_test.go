package metrics

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"toolgate/budgets"
	"toolgate/internal/event"
	"toolgate/internal/store"
	"toolgate/sandbox"
)

func scrape(m *Metrics) string {
	recorder := httptest.NewRecorder()
	m.Handler().ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return recorder.Body.String()
}

func expect(t *testing.T, m *Metrics, samples ...string) {
	t.Helper()
	page := scrape(m)
	for _, sample := range samples {
		if !strings.Contains(page, "\ntoolgate_"+sample+"\n") {
			t.Errorf("there is no sample %s", sample)
		}
	}
}

func emit(m *Metrics, key string, events ...event.Event) {
	for _, e := range events {
		_ = m.Emit(context.Background(), event.Scope{Key: key, Request: "req_" + key}, e)
	}
}

func TestEventsAreCounted(t *testing.T) {
	m, bash := New(Options{}), event.Call{Tool: "run_bash", Known: true}
	emit(m, "waiting", event.RequestStart{})
	emit(m, "", event.RequestEnd{Status: 401})
	emit(m, "a",
		event.RequestStart{},
		event.ContextTrim{},
		event.LLMCall{Upstream: "u", Model: "m", Outcome: "ok", CostUSD: 0.25, Duration: time.Second,
			Tokens: event.Tokens{Input: 100, CachedInput: 60, Output: 30, Reasoning: 20}},
		event.ToolsWithdrawn{Upstream: "u", Model: "m"},
		event.PermissionDecision{Call: bash, Verdict: "allow"},
		event.SandboxAcquired{Source: "warm", Duration: time.Second},
		event.ToolResult{Call: bash, Outcome: "ok", Duration: 2 * time.Second},
		event.RequestEnd{Started: true, Model: "m+tools", Served: true, Status: 200, Duration: 4 * time.Second, FirstToken: time.Second, Iterations: 3, Stopped: "loop"},
	)
	expect(t, m,
		`requests_in_flight 1`,
		`requests_total{key="none",model="none",status="401"} 1`,
		`requests_total{key="a",model="m",status="200"} 1`,
		`request_duration_seconds_sum{model="m"} 4`,
		`time_to_first_token_seconds_sum{model="m"} 1`,
		`upstream_calls_total{model="m",outcome="ok",upstream="u"} 1`,
		`upstream_duration_seconds_sum{model="m",upstream="u"} 1`,
		`tokens_total{key="a",model="m",type="input"} 40`,
		`tokens_total{key="a",model="m",type="cached_input"} 60`,
		`tokens_total{key="a",model="m",type="output"} 10`,
		`tokens_total{key="a",model="m",type="reasoning"} 20`,
		`cost_usd_total{key="a",model="m"} 0.25`,
		`tools_withdrawn_total{model="m",upstream="u"} 1`,
		`policy_decisions_total{tool="run_bash",verdict="allow"} 1`,
		`tool_calls_total{outcome="ok",tool="run_bash"} 1`,
		`tool_duration_seconds_sum{tool="run_bash"} 2`,
		`sandbox_acquire_seconds_sum{source="warm"} 1`,
		`stops_total{reason="loop"} 1`,
		`stops_total{reason="budget"} 0`,
		`iterations_sum 3`,
		`context_trims_total 1`,
	)
}

func TestUnpricedCallsAreCounted(t *testing.T) {
	m := New(Options{})
	emit(m, "a", event.LLMCall{Model: "m", Outcome: "ok", Unpriced: true}, event.LLMCall{Model: "m", Outcome: "ok"})
	expect(t, m, `unpriced_calls_total{key="a",model="m"} 1`)
}

func TestMadeUpNamesDoNotBecomeLabels(t *testing.T) {
	m := New(Options{})
	emit(m, "a", event.RequestEnd{Model: "\xff", Served: true, Status: 200})
	for i := range 3 * maxModels {
		emit(m, fmt.Sprintf("caller-%024x", i),
			event.LLMCall{Upstream: "u", Model: fmt.Sprint("invented-", i), Outcome: "refused"},
			event.ToolResult{Call: event.Call{Tool: fmt.Sprint("invented-", i)}, Outcome: "invalid"},
			event.RequestEnd{Model: fmt.Sprint("served-", i), Served: true, Status: 200})
	}
	if page := scrape(m); strings.Contains(page, "invented") || strings.Contains(page, "caller-") {
		t.Error("a made-up name is a label")
	}
	expect(t, m,
		`requests_total{key="a",model="other",status="200"} 1`,
		`requests_total{key="open",model="other",status="200"} 200`,
		`upstream_calls_total{model="other",outcome="refused",upstream="u"} 300`,
		`tool_calls_total{outcome="invalid",tool="other"} 300`)
}

func TestGaugesAreReadAtTheScrape(t *testing.T) {
	db, err := store.OpenSQLite(filepath.Join(t.TempDir(), "ledger.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	ledger, err := budgets.NewSQLite(db)
	if err != nil {
		t.Fatal(err)
	}
	defer ledger.Close()
	account := budgets.Account{Key: "a", Limits: []budgets.Limit{
		{Unit: budgets.Tokens, Per: budgets.Total, Amount: 400},
		{Unit: budgets.Tokens, Per: budgets.Total, Amount: 800},
		{Unit: budgets.Tokens, Per: budgets.Total, Amount: 100, EachUser: true},
	}}
	var outage error
	m := New(Options{
		Ping:      func(context.Context) error { return outage },
		Sandboxes: func() sandbox.Stats { return sandbox.Stats{Warm: 3, Queued: 1} },
		Approvals: func(context.Context) (int, error) { return 2, nil },
		Ledger:    ledger,
		Accounts:  func() []budgets.Account { return []budgets.Account{account} },
	})
	hold, err := ledger.Begin(account).Reserve(t.Context(), budgets.Call{Input: 100, NoOutput: true})
	if err != nil {
		t.Fatal(err)
	}
	hold.Settle(t.Context(), budgets.Usage{Input: 100})
	expect(t, m, `budget_used_ratio{key="a",per="total",unit="tokens"} 0.25`, `store_up 1`, `settles_pending 0`,
		`sandboxes{state="warm"} 3`, `sandbox_queue_length 1`, `approvals_pending 2`)

	outage = errors.New("down")
	expect(t, m, `store_up 0`, `sandboxes{state="warm"} 3`)
}

func BenchmarkPlainRequest(b *testing.B) {
	m := New(Options{})
	events := []event.Event{
		event.RequestStart{},
		event.LLMCall{Upstream: "u", Model: "m", Outcome: "ok", Tokens: event.Tokens{Input: 100, Output: 30}},
		event.RequestEnd{Started: true, Model: "m", Served: true, Status: 200},
	}
	b.ReportAllocs()
	for b.Loop() {
		emit(m, "a", events...)
	}
}
