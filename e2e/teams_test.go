package e2e

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/tidwall/gjson"

	"toolgate/internal/retry"
	"toolgate/internal/testenv"
)

const alertSecret = "whsec_ZTJlLWFsZXJ0LXNlY3JldC0wMTIzNDU2Nzg5"

// An alertInbox counts the verified alerts that it has had, as "OWNER THRESHOLD".
type alertInbox struct {
	*httptest.Server
	mu     sync.Mutex
	counts map[string]int
}

func startAlertInbox(t *testing.T) *alertInbox {
	in := &alertInbox{counts: map[string]int{}}
	in.Server = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		verifier, _ := webhooks.NewWebhook(alertSecret)
		if err := verifier.Verify(body, r.Header); err != nil {
			t.Errorf("%v: %s", err, body)
		}
		alert := gjson.ParseBytes(body)
		in.mu.Lock()
		defer in.mu.Unlock()
		in.counts[alert.Get("team").Str+alert.Get("key").Str+" "+alert.Get("threshold").Raw]++
	}))
	t.Cleanup(in.Close)
	return in
}

func (in *alertInbox) got() map[string]int {
	in.mu.Lock()
	defer in.mu.Unlock()
	return maps.Clone(in.counts)
}

func sumOfCosts(p *proxy, path string) (sum int64) {
	for _, cost := range p.Admin.Get(path).Want(http.StatusOK).Get("data.#.cost_usd").Array() {
		sum += nanos(cost.Float())
	}
	return sum
}

func TestACrowdFromThreeTeamsKeepsToEveryLevel(t *testing.T) {
	const company, team, key = 100 * fullCall, 40 * fullCall, 14 * fullCall
	upstream, inbox := startTill(t), startAlertInbox(t)
	config := fmt.Sprintf(`
redis: %q
blobs: file://%s
sandbox: {pool_size: 0}
models: [{name: scripted, input_usd_per_mtok: 1, output_usd_per_mtok: 4}]
profiles: {default: {tools: [], budgets: [{usd: %v, per: total}]}}
alerts: {url: %q, secret: %s}
teams:
  - {name: acme, budgets: [{usd: %v, per: total}]}
`, testenv.RedisCluster(t).URL(), t.TempDir(), key/1e9, inbox.URL, alertSecret, company/1e9)
	for i := range 3 {
		config += fmt.Sprintf("  - {name: team%d, parent: acme, budgets: [{usd: %v, per: total}]}\n", i, team/1e9)
	}
	config += "keys:\n"
	for i := range 10 {
		config += fmt.Sprintf("  - {name: key%d, key: %s%[1]d, team: team%[3]d}\n", i, payerKey, i%3)
	}
	var replicas []*proxy
	for range 3 {
		replicas = append(replicas, startProxy(t, setup{Upstream: upstream.URL, Config: config}))
	}

	var crowd sync.WaitGroup
	for i := range 500 {
		caller := replicas[i/10%3].As(fmt.Sprint(payerKey, i%10))
		crowd.Go(func() {
			// Without a pause, the retries would starve a slow machine's store until holds lapse.
			for pause := (retry.Backoff{First: time.Second, Max: 16 * time.Second}); ; _ = pause.Wait(t.Context()) {
				resp, err := caller.Try(t.Context(), http.MethodPost, chatPath, with(completion(user("go")), "user", fmt.Sprint("user", i%7)))
				if resp.Status == http.StatusTooManyRequests || resp.Status == http.StatusServiceUnavailable {
					continue
				}
				if err != nil || resp.Status != http.StatusOK && resp.Status != http.StatusPaymentRequired {
					t.Errorf("%v: %d %s", err, resp.Status, resp.Body)
				}
				return
			}
		})
	}
	crowd.Wait()

	p, spent := replicas[0], upstream.owed.Load()
	t.Logf("%d of the company's %d nano-dollars are spent", spent, company)
	if spent > company || spent < company*9/10 {
		t.Errorf("%d of %d is spent", spent, company)
	}
	wanted := []string{"acme 1"}
	for kind, filter := range map[string]string{"teams": "team", "keys": "key"} {
		testenv.Eventually(t, "every hold to be settled", func() bool {
			return !p.Admin.Get("/admin/" + kind).Want(http.StatusOK).Get("data.#(budgets.0.held!=0)").Exists()
		})
		for _, level := range p.Admin.Get("/admin/" + kind).Get("data").Array() {
			name, used, limit := level.Get("name").Str, nanos(level.Get("budgets.0.spent").Float()), nanos(level.Get("budgets.0.limit").Float())
			if used > limit {
				t.Errorf("%s has spent %d of %d", name, used, limit)
			}
			wantEqual(t, "the report of "+name, sumOfCosts(p, "/admin/usage?by=user&"+filter+"="+name), used)
			wantEqual(t, "the calls of "+name, sumOfCosts(p, "/admin/calls?limit=1000&"+filter+"="+name), used)
			if used >= limit*8/10 {
				wanted = append(wanted, name+" 0.8")
			}
		}
	}
	wantEqual(t, "the report, against the upstream's count", sumOfCosts(p, "/admin/usage?team=acme"), spent)

	testenv.Eventually(t, "the alerts "+strings.Join(wanted, ", "), func() bool {
		return !slices.ContainsFunc(wanted, func(alert string) bool { return inbox.got()[alert] == 0 })
	})
	for _, replica := range replicas {
		replica.Stop()
	}
	for alert, count := range inbox.got() {
		wantEqual(t, "the number of alerts for "+alert, count, 1)
	}
}

func TestAKilledCallIsSeenAndCredited(t *testing.T) {
	t.Parallel()
	server, upstream := testenv.Redis(t), startTill(t)
	p := startProxy(t, setup{Upstream: upstream.URL, Config: payerConfig(server.URL(), "budgets: [{usd: 0.002, per: total}]")})
	payer := p.As(payerKey).With("X-Toolgate-User", "ann")
	upstream.startWaitingCall(payer)
	p.Kill()
	backdateLeases(t, server, "toolgate:{@payer}:ledger:open")
	p.Start()
	payer.Chat(completion(user("go"))).WantError(http.StatusPaymentRequired, "budget_exhausted")

	dead := p.Admin.Get("/admin/calls?estimated=true").Want(http.StatusOK).Get("data.0")
	wantEqual(t, "the dead call", dead.Get("[key,user,lapsed]").Raw, `["payer","ann",true]`)
	if out, status := p.Run("keys", "credit", "payer", "--usd", dead.Get("cost_usd").Raw, "--reason", "a crash"); status != 0 {
		t.Fatal(out)
	}
	answer := payer.Ask("go")
	wantEqual(t, "the next call's row", p.Admin.Get("/admin/calls?request="+answer.Header.Get("X-Request-Id")).Get("data.#.[upstream,cost_usd]").Raw, `[["127.0.0.1",0.00082]]`)
	wantEqual(t, "ann's spend", sumOfCosts(p, "/admin/usage?user=ann"), awaitSettled(payer))
	wantEqual(t, "bob's spend", sumOfCosts(p, "/admin/usage?user=bob"), 0)
}

func TestATeamsBudgetHoldsForAKeyThatHasNone(t *testing.T) {
	t.Parallel()
	p := startProxy(t, setup{Upstream: startTill(t).URL, Config: payerConfig("", "labels: {site: north}")})
	p.Admin.Post("/admin/teams", object{"name": "data", "budgets": []object{{"usd": 0.001, "per": "minute"}}}).Want(http.StatusCreated)
	secret, status := p.Run("keys", "create", "etl", "--team", "data", "--label", "site=a,b;c")
	wantEqual(t, "the exit status", status, 0)
	etl := p.As(strings.Fields(secret)[len(strings.Fields(secret))-1])

	wantEqual(t, "the budgets' teams", etl.Get("/v1/budget").Get("budgets.#.team").Raw, `["data"]`)
	etl.Chat(with(completion(user("go")), "plugins", []object{{"id": "web"}})).WantError(http.StatusBadRequest, "invalid_request")
	var refusal response
	testenv.Eventually(t, "a refusal", func() bool {
		refusal = etl.Chat(completion(user("go")))
		return refusal.Status != http.StatusOK
	})
	wantContains(t, refusal.WantError(http.StatusTooManyRequests, "rate_limit_exceeded").Body, "per minute of the team data")
	if refusal.Header.Get("Retry-After") == "" || refusal.Header.Get("X-Should-Retry") != "" {
		t.Errorf("the headers are %v", refusal.Header)
	}
	wantEqual(t, "the labels in the report", p.Admin.Get("/admin/usage?by=label.site").Get(`data.#.label\.site`).Raw, `["a,b;c"]`)
}
