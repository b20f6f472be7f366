package e2e

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"toolgate/internal/scripted"
	"toolgate/internal/testenv"
)

const (
	payerKey     = "payer-key-0123456789abcdef"
	unlimitedKey = "unlimited-key-0123456789abcdef"
)

// payerConfig has a key with the given fields, and one without limits. An input
// token costs 1,000 nano-dollars and an output token 4,000. The tests' budgets
// are totals, so that no window can end in the middle of one.
func payerConfig(redisURL, fields string) string {
	return fmt.Sprintf(`
redis: %q
sandbox: {pool_size: 0}
models: [{name: scripted, input_usd_per_mtok: 1, output_usd_per_mtok: 4}]
profiles: {default: {tools: []}}
keys: [{name: payer, key: %s, %s}, {name: unlimited, key: %s}]`, redisURL, payerKey, fields, unlimitedKey)
}

// fullCall is the cost in nano-dollars of a call to a till that no cap shortens.
const fullCall = 20*1000 + 200*4000

// A till is an upstream that obeys the output cap and keeps its own count of
// what is owed. It answers the prompt "wait" only once release is closed.
type till struct {
	*model
	owed    atomic.Int64
	waiting atomic.Int64
	release chan struct{}
}

func startTill(t *testing.T) *till {
	u := &till{release: make(chan struct{})}
	u.model = startModel(t, func(ctx context.Context, req *scripted.Request) scripted.Reply {
		if req.Prompt() == "wait" {
			u.waiting.Add(1)
			select {
			case <-u.release:
			case <-ctx.Done():
			}
		}
		output := int64(200)
		if limit := req.Get("max_tokens"); limit.Exists() {
			output = min(output, limit.Int())
		}
		u.owed.Add(20*1000 + output*4000)
		return scripted.Reply{Text: "done", Input: 20, Output: int(output)}
	})
	return u
}

// startWaitingCall returns once a call is held and has reached the upstream. The channel gives its status, or 0.
func (u *till) startWaitingCall(c client) <-chan int {
	status, before := make(chan int, 1), u.waiting.Load()
	go func() {
		resp, _ := c.Try(c.t.Context(), http.MethodPost, chatPath, with(completion(user("wait")), "max_tokens", 1000))
		status <- resp.Status
	}()
	testenv.Eventually(c.t, "the call to reach the upstream", func() bool { return u.waiting.Load() > before })
	return status
}

func nanos(usd float64) int64 { return int64(math.Round(usd * 1e9)) }

// firstBudget reads what is spent and held of a key's first budget, in nano-dollars.
func firstBudget(c client) (spent, held int64) {
	c.t.Helper()
	budget := c.Get("/v1/budget").Want(http.StatusOK).Get("budgets.0")
	return nanos(budget.Get("spent").Float()), nanos(budget.Get("held").Float())
}

// awaitSettled returns what is spent, once nothing is held.
func awaitSettled(c client) (spent int64) {
	c.t.Helper()
	testenv.Eventually(c.t, "every hold to be settled", func() bool {
		resp := c.Get("/v1/budget")
		spent = nanos(resp.Get("budgets.0.spent").Float())
		return resp.Status == http.StatusOK && resp.Get("budgets.0.held").Float() == 0
	})
	return spent
}

func TestACrowdOverThreeReplicasKeepsToTheBudget(t *testing.T) {
	const limit = 50 * fullCall
	upstream := startTill(t)
	config := payerConfig(testenv.Redis(t).URL(), fmt.Sprintf("budgets: [{usd: %v, per: total}]", limit/1e9))
	var replicas []client
	for range 3 {
		replicas = append(replicas, startProxy(t, setup{Upstream: upstream.URL, Config: config}).As(payerKey))
	}

	var (
		crowd    sync.WaitGroup
		billed   atomic.Int64
		statuses [600]atomic.Int64
	)
	for i := range 500 {
		crowd.Go(func() {
			// Like an SDK, it tries again when told to, which only an overloaded machine brings about.
			for retry := true; retry; {
				resp, err := replicas[i%3].Try(t.Context(), http.MethodPost, chatPath, completion(user("go")))
				if err != nil {
					t.Error(err)
					return
				}
				statuses[resp.Status].Add(1)
				billed.Add(nanos(resp.Get("toolgate.cost_usd").Float()))
				retry = resp.Status == http.StatusTooManyRequests || resp.Status == http.StatusServiceUnavailable
			}
		})
	}
	crowd.Wait()

	spent, served := awaitSettled(replicas[0]), statuses[http.StatusOK].Load()
	t.Logf("%d served and %d retried, for %d of %d nano-dollars", served, statuses[429].Load()+statuses[503].Load(), spent, limit)
	wantEqual(t, "the spend, against the upstream's count", spent, upstream.owed.Load())
	wantEqual(t, "the spend, against what clients were told", spent, billed.Load())
	wantEqual(t, "the number refused for the budget", statuses[http.StatusPaymentRequired].Load(), 500-served)
	if spent > limit || spent < limit*9/10 {
		t.Errorf("%d of %d is spent", spent, limit)
	}
}

func TestSpendSurvivesAKill(t *testing.T) {
	for _, store := range []string{"sqlite", "redis"} {
		t.Run(store, func(t *testing.T) {
			t.Parallel()
			redisURL := ""
			if store == "redis" {
				redisURL = testenv.Redis(t).URL()
			}
			upstream := startTill(t)
			p := startProxy(t, setup{Upstream: upstream.URL, Config: payerConfig(redisURL, "budgets: [{usd: 0.0012, per: total}]")})
			payer := p.As(payerKey)
			payer.Ask("go")
			p.Kill()
			p.Start()
			wantEqual(t, "the spend after the restart", awaitSettled(payer), fullCall)

			payer.Ask("go")
			if limit := upstream.LastRequest().Get("max_tokens").Int(); limit < 16 || limit > 90 {
				t.Errorf("the last call's cap is %d, want what was left", limit)
			}
			refusal := payer.Chat(completion(user("go"))).WantError(http.StatusPaymentRequired, "budget_exhausted")
			wantContains(t, refusal.Body, "insufficient_quota", "$0.0012 in total")
			wantEqual(t, "x-should-retry", refusal.Header.Get("X-Should-Retry"), "false")
			wantEqual(t, "the spend in the end", awaitSettled(payer), upstream.owed.Load())
		})
	}
}

func TestRedisGoesDownUnderACall(t *testing.T) {
	t.Parallel()
	server, upstream := testenv.Redis(t), startTill(t)
	p := startProxy(t, setup{Upstream: upstream.URL, Config: payerConfig(server.URL(), "budgets: [{usd: 1, per: total}]")})
	payer := p.As(payerKey)
	running := upstream.startWaitingCall(payer)

	server.Stop()
	began := time.Now()
	payer.Chat(completion(user("go"))).WantError(http.StatusServiceUnavailable, "store_unavailable")
	t.Logf("refused after %s", time.Since(began))
	wantEqual(t, "the number of upstream calls", len(upstream.Requests()), 1)
	p.As(unlimitedKey).Ask("go")
	close(upstream.release)
	wantEqual(t, "the running call's status", <-running, http.StatusOK)
	wantContains(t, p.Admin.Get("/metrics").Body, "toolgate_store_up 0")

	server.Start()
	wantEqual(t, "the spend after the outage", awaitSettled(payer), fullCall)
	payer.Ask("go")
}

// A frozen server takes the command, says nothing, and runs it when it thaws.
func TestAHoldThatRedisAnsweredTooLateIsGivenBack(t *testing.T) {
	t.Parallel()
	server, upstream := testenv.Redis(t, "--pidfile", "pid"), startTill(t)
	payer := startProxy(t, setup{Upstream: upstream.URL, Config: payerConfig(server.URL(), "budgets: [{usd: 1, per: total}]")}).As(payerKey)
	payer.Ask("go")

	thaw := freezeRedis(t, server)
	began := time.Now()
	payer.Chat(completion(user("go"))).WantError(http.StatusServiceUnavailable, "store_unavailable")
	t.Logf("refused after %s", time.Since(began))
	thaw()
	wantEqual(t, "the spend", awaitSettled(payer), fullCall)
}

func freezeRedis(t *testing.T, server *testenv.RedisServer) (thaw func()) {
	signal := func(name string) {
		cmd := exec.Command("sh", "-c", "kill -"+name+" $(cat pid)")
		cmd.Dir = server.Dir
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	signal("STOP")
	return func() { signal("CONT") }
}

// With E2E_REAL_TIME set, this waits for the leases to run out. Otherwise it backdates them.
func TestADeadReplicaBlocksNothingForLong(t *testing.T) {
	t.Parallel()
	server, upstream := testenv.Redis(t), startTill(t)
	s := setup{Upstream: upstream.URL, Config: payerConfig(server.URL(), "budgets: [{usd: 1, per: total}], limits: {concurrent_requests: 1}")}
	victim, survivor := startProxy(t, s), startProxy(t, s)
	payer := survivor.As(payerKey)
	upstream.startWaitingCall(victim.As(payerKey))
	victim.Kill()
	killed := time.Now()
	_, held := firstBudget(payer)
	refusal := payer.Chat(completion(user("go"))).WantError(http.StatusTooManyRequests, "rate_limit_exceeded")
	wantEqual(t, "Retry-After", refusal.Header.Get("Retry-After"), "1")

	if os.Getenv("E2E_REAL_TIME") == "" {
		backdateLeases(t, server, "toolgate:{@payer}:ledger:open")
	}
	testenv.Eventually(t, "the key to work again", func() bool { return payer.Chat(completion(user("go"))).Status == http.StatusOK })
	t.Logf("blocked for %s", time.Since(killed))
	wantEqual(t, "the spend", awaitSettled(payer), held+fullCall)
	if held < 1000*4000 {
		t.Errorf("the dead call held %d, less than its output could cost", held)
	}
}

func backdateLeases(t *testing.T, server *testenv.RedisServer, set string) {
	client := redis.NewClient(&redis.Options{Addr: server.Addr, ReadTimeout: time.Minute})
	defer client.Close()
	if n, err := client.ZUnionStore(t.Context(), set, &redis.ZStore{Keys: []string{set}, Weights: []float64{0}}).Result(); err != nil || n == 0 {
		t.Fatalf("backdated %d leases: %v", n, err)
	}
}

func TestOnlyARefusedCallIsFree(t *testing.T) {
	t.Parallel()
	upstream := startModel(t, func(ctx context.Context, req *scripted.Request) scripted.Reply {
		switch req.Prompt() {
		case "refuse":
			return scripted.Reply{Status: http.StatusBadRequest, Text: `{"error":{"message":"no"}}`}
		case "break":
			return scripted.Reply{Text: "half an answer", AfterText: func() bool { return false }}
		}
		return scripted.Reply{Text: "half an answer", AfterText: func() bool { <-ctx.Done(); return false }}
	})
	payer := startProxy(t, setup{Upstream: upstream.URL, Config: payerConfig("", "budgets: [{usd: 1, per: total}]")}).As(payerKey)
	stream := func(prompt string) object { return with(completion(user(prompt)), "stream", true) }

	payer.Chat(stream("refuse")).Want(http.StatusBadRequest)
	wantEqual(t, "the cost of a refusal", awaitSettled(payer), 0)

	wantContains(t, payer.Chat(stream("break")).Body, "upstream_error")
	broken := awaitSettled(payer)

	resp, err := payer.Open(t.Context(), http.MethodPost, chatPath, stream("hang"))
	if err != nil {
		t.Fatal(err)
	}
	resp.Body.Close()
	if abandoned := awaitSettled(payer) - broken; broken == 0 || abandoned == 0 {
		t.Errorf("a broken stream cost %d and an abandoned one %d, want something for each", broken, abandoned)
	}
}

func TestWhatCannotBePricedIsRefused(t *testing.T) {
	t.Parallel()
	upstream := startTill(t)
	p := startProxy(t, setup{Upstream: upstream.URL, Config: payerConfig("", "budgets: [{usd: 1, per: total}]")})
	payer, hello := p.As(payerKey), completion(user("go"))

	wantContains(t, payer.Chat(with(hello, "model", "mystery")).WantError(http.StatusBadRequest, "model_not_priced").Body, "input_usd_per_mtok")
	for field, value := range map[string]any{"service_tier": "priority", "models": []string{"dear"}, "tools": []object{{"type": "web_search"}}} {
		refusal := payer.Chat(with(hello, field, value)).WantError(http.StatusBadRequest, "invalid_request")
		wantEqual(t, "the field at fault", refusal.Get("error.param").Str, field)
	}
	wantEqual(t, "the number of upstream calls", len(upstream.Requests()), 0)

	p.As(unlimitedKey).Chat(with(hello, "service_tier", "priority")).Want(http.StatusOK)
	wantEqual(t, "whether a key without limits is given a cap", upstream.LastRequest().Get("max_tokens").Exists(), false)
}

func TestEveryRoundIsChargedToItsUser(t *testing.T) {
	t.Parallel()
	var owed atomic.Int64
	upstream := startModel(t, func(_ context.Context, req *scripted.Request) scripted.Reply {
		reply := scripted.Do(scripted.Tool("scratchpad", scripted.Args{"content": fmt.Sprint("round ", req.Round())}))
		reply.Input, reply.Output = 500, int(min(req.Get("max_tokens").Int(), 1000))
		owed.Add(int64(reply.Input*1000 + reply.Output*4000))
		return reply
	})
	payer := startProxy(t, setup{Upstream: upstream.URL, Config: payerConfig("",
		"tools: [planning], budgets: [{usd: 1, per: total}, {usd: 0.02, per: total, each: user}]")}).As(payerKey)

	for _, name := range []string{"ann", "bob"} {
		body, before := with(completion(user("go")), "user", name), owed.Load()
		answer := payer.Chat(body).Want(http.StatusOK)
		wantEqual(t, "the reason to stop", answer.Get("toolgate.stopped").Str, "budget")
		wantContains(t, answer.Text(), "$0.02 in total for each user", "scratchpad")
		wantEqual(t, "the cost of all rounds", nanos(answer.Get("toolgate.cost_usd").Float()), owed.Load()-before)

		// A new conversation is shorter, and may yet fit in what is left.
		testenv.Eventually(t, "a refusal", func() bool { return payer.Chat(body).Status == http.StatusPaymentRequired })
		if cost := owed.Load() - before; cost > nanos(0.02) || cost < nanos(0.018) {
			t.Errorf("%s has spent %d", name, cost)
		}
	}
	wantEqual(t, "the key's spend", awaitSettled(payer), owed.Load())
}
