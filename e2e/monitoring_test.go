package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"toolgate/internal/scripted"
	"toolgate/internal/testenv"
)

func TestPromtoolPassesTheRules(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{{"check", "config", "prometheus.yml"}, {"test", "rules", "alerts_test.yml"}} {
		cmd := exec.Command(testenv.Need(t, "promtool"), args...)
		cmd.Dir = filepath.Join("..", "configs", "prometheus")
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("promtool %v: %v\n%s", args, err, out)
		}
	}
}

func TestTheDashboardGeneratorIsNotInTheProgram(t *testing.T) {
	t.Parallel()
	out, err := exec.Command("go", "version", "-m", program).Output()
	if modules := string(out); err != nil || !strings.Contains(modules, "client_golang") || strings.Contains(modules, "grafana-foundation-sdk") {
		t.Errorf("the program's modules (%v):\n%s", err, modules)
	}
}

func TestEveryPanelHasDataFromRealPrometheus(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "prometheus")
	s := setup{Upstream: startModel(t, moodyModel).URL, Config: fmt.Sprintf(`
redis: %s
blobs: file://%s
sandbox: {pool_size: 1}
models: [{name: "*", input_usd_per_mtok: 1, output_usd_per_mtok: 4}]
teams: [{name: acme, budgets: [{usd: 200, per: total}]}]
keys:
  - {name: payer, key: %s, team: acme, budgets: [{usd: 100, per: total}]}
  - {name: cramped, key: %s, limits: {context_tokens: 4000, iterations: 1}}`, testenv.Redis(t).URL(), t.TempDir(), payerKey, unlimitedKey)}
	a, b := startProxy(t, s), startProxy(t, s)
	prometheus := startPrometheus(t, a, b)

	// A rate needs a counter to grow between two scrapes, so the traffic goes on until every query has seen it.
	waiting := panelQueries(t)
	t.Cleanup(func() {
		for _, query := range waiting {
			t.Errorf("no data for %s", query)
		}
	})
	testenv.Eventually(t, "every query to have data", func() bool {
		sendMixedTraffic(t, a)
		waiting = slices.DeleteFunc(waiting, func(query string) bool {
			return slices.ContainsFunc(promQuery(prometheus, query), func(v gjson.Result) bool { return v.Str != "NaN" })
		})
		return len(waiting) == 0
	})

	spent, _ := firstBudget(b.As(payerKey))
	testenv.Eventually(t, "the idle replica to show the same budget, and the cost to match it", func() bool {
		agreeing := promQuery(prometheus, fmt.Sprintf(`round(1e11 * toolgate_budget_used_ratio{key="payer"}) == %d`, spent))
		cost := promQuery(prometheus, fmt.Sprintf(`round(1e9 * sum(toolgate_cost_usd_total{key="payer"})) == %d`, spent))
		return len(agreeing) == 2 && len(cost) == 1
	})
	checkMetricsPage(t, a.Admin.Get("/metrics").Want(http.StatusOK).Body)
}

// checkMetricsPage compares a scrape with the docs and the alert rules, and has promtool lint it.
func checkMetricsPage(t *testing.T, page string) {
	docs := readRepoFile(t, "docs/monitoring.md")
	for _, match := range regexp.MustCompile(`(?m)^# TYPE toolgate_(\w+)`).FindAllStringSubmatch(page, -1) {
		if !strings.Contains(docs, "| `"+match[1]+"`") {
			t.Errorf("docs/monitoring.md has no row for %s", match[1])
		}
	}
	for _, name := range regexp.MustCompile(`toolgate_\w+`).FindAllString(readRepoFile(t, "configs/prometheus/alerts.yml"), -1) {
		if !strings.Contains(page, "# TYPE "+name+" ") {
			t.Errorf("an alert uses %s, which is not served", name)
		}
	}
	if strings.Contains(page, "made_up") {
		t.Error("a made-up name is a label")
	}
	lint := exec.Command(testenv.Need(t, "promtool"), "check", "metrics")
	lint.Stdin = strings.NewReader(page)
	if out, err := lint.CombinedOutput(); err != nil {
		t.Errorf("promtool check metrics: %v\n%s", err, out)
	}
}

func readRepoFile(t *testing.T, path string) string {
	content, err := os.ReadFile(filepath.Join("..", path))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// moodyModel is the shell model, but for some models' names.
func moodyModel(ctx context.Context, req *scripted.Request) scripted.Reply {
	switch name := req.Get("model").Str; {
	case name == "made_up":
		return scripted.Reply{Status: http.StatusNotFound, Text: `{"error":{"message":"no such model"}}`}
	case name == "broken":
		return scripted.Reply{Status: http.StatusUnauthorized, Text: `{"error":{"message":"bad key"}}`}
	case name == "toolless" && len(req.Tools()) > 0:
		return scripted.Reply{Status: http.StatusBadRequest, Text: `{"error":{"message":"toolless cannot use tools with a grammar"}}`}
	case name == "cached":
		return scripted.Reply{Status: http.StatusOK, Text: `{"choices":[{"message":{"role":"assistant","content":"hi"},"finish_reason":"stop"}],
			"usage":{"prompt_tokens":100,"completion_tokens":1,"prompt_tokens_details":{"cached_tokens":80}}}`}
	case name == "restless":
		return scripted.Do(scripted.Tool("made_up", nil))
	case name == "nosy" && req.Round() == 0:
		return scripted.Do(scripted.Bash("sudo true"))
	}
	return scripted.Shell(ctx, req)
}

func sendMixedTraffic(t *testing.T, p *proxy) {
	payer, cramped := p.As(payerKey), p.As(unlimitedKey)
	hello := completion(user("hello"))
	payer.Ask("$ echo hi")
	payer.Chat(with(hello, "stream", true)).Want(http.StatusOK)
	for name, status := range map[string]int{"made_up": 404, "broken": 502, "toolless": 200, "cached": 200, "nosy": 200} {
		payer.Chat(with(hello, "model", name)).Want(status)
	}
	p.Chat(hello).Want(http.StatusUnauthorized)
	wantEqual(t, "the reason to stop", cramped.Chat(with(hello, "model", "restless")).Get("toolgate.stopped").Str, "iterations")
	cramped.Chat(completion(user(strings.Repeat("word ", 5000)), assistant("ok"), user("hello"))).Want(http.StatusOK)
}

// panelQueries lists the committed dashboards' queries, filled in as Grafana would.
func panelQueries(t *testing.T) (queries []string) {
	variables := strings.NewReplacer("$__rate_interval", "5m", "$__range", "1h", "$key", ".*", "$model", ".*")
	files, _ := filepath.Glob("../configs/grafana/dashboards/*.json")
	for _, file := range files {
		for _, expr := range gjson.Get(readRepoFile(t, strings.TrimPrefix(file, "../")), "panels.#.targets.#.expr|@flatten").Array() {
			queries = append(queries, variables.Replace(expr.Str))
		}
	}
	if len(queries) == 0 {
		t.Fatal("the dashboards have no queries")
	}
	t.Logf("%d dashboards have %d queries", len(files), len(queries))
	return queries
}

func startPrometheus(t *testing.T, replicas ...*proxy) client {
	var targets []string
	for _, p := range replicas {
		targets = append(targets, strings.TrimPrefix(p.Admin.URL, "http://"))
	}
	dir, addr := t.TempDir(), testenv.FreeAddr(t)
	config := fmt.Sprintf("{global: {scrape_interval: 1s}, scrape_configs: [{job_name: toolgate, static_configs: [{targets: ['%s']}]}]}", strings.Join(targets, "', '"))
	if err := os.WriteFile(filepath.Join(dir, "prometheus.yml"), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), "prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address="+addr)
	cmd.Dir = dir
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })

	prometheus := client{t: t, URL: "http://" + addr}
	testenv.Eventually(t, "Prometheus to scrape every replica", func() bool {
		resp, err := prometheus.Try(t.Context(), http.MethodGet, "/-/ready", nil)
		return err == nil && resp.Status == http.StatusOK && len(promQuery(prometheus, "up == 1")) == len(replicas)
	})
	return prometheus
}

// promQuery returns the value of each series that a query finds.
func promQuery(prometheus client, query string) []gjson.Result {
	prometheus.t.Helper()
	return prometheus.Get("/api/v1/query?query=" + url.QueryEscape(query)).Want(http.StatusOK).Get("data.result.#.value.1").Array()
}
