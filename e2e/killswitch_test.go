package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"sync/atomic"
	"testing"
	"time"

	"toolgate/internal/scripted"
	"toolgate/internal/testenv"
)

// startPair starts two replicas that share a Redis and a blob folder.
func startPair(t *testing.T, m *model, config string) (a, b *proxy) {
	shared := fmt.Sprintf("redis: %s\nblobs: file://%s\nsandbox: {pool_size: 1}\n", testenv.Redis(t).URL(), t.TempDir())
	s := setup{Upstream: m.URL, Config: shared + config}
	return startProxy(t, s), startProxy(t, s)
}

// askLater sends a prompt now, and returns the function that waits for its answer.
func askLater(c client, prompt string) (wait func() response) {
	answered := make(chan response, 1)
	go func() {
		answer, err := c.Try(c.t.Context(), http.MethodPost, chatPath, completion(user(prompt)))
		if err != nil {
			answer = response{Body: err.Error(), t: c.t}
		}
		answered <- answer
	}()
	return func() response { return <-answered }
}

func TestAbortOnAnotherReplicaKillsTheTool(t *testing.T) {
	t.Parallel()
	a, b := startPair(t, startModel(t, scripted.Shell), gateKeys)
	onA, onB := a.As(gateKey).With("X-Toolgate-Session", "job"), b.As(gateKey).With("X-Toolgate-Session", "job")
	onA.Ask("$ echo before > state")

	seconds := fmt.Sprint("100.", rand.Uint32())
	wait := askLater(onA, "$ echo during > state; sleep "+seconds)
	testenv.Eventually(t, "the tool to run", func() bool { return hostRuns("sleep\x00" + seconds) })
	began := time.Now()
	onB.Post("/v1/sessions/job/abort", nil).Want(http.StatusOK)
	testenv.Eventually(t, "the tool to die", func() bool { return !hostRuns("sleep\x00" + seconds) })
	t.Logf("the tool died after %v", time.Since(began))

	answer := wait().Want(http.StatusOK)
	wantEqual(t, "stopped", answer.Get("toolgate.stopped").Str, "aborted")
	named := regexp.MustCompile("checkpoint `(.+?)`").FindStringSubmatch(answer.Text())
	if named == nil {
		t.Fatalf("the answer names no checkpoint: %s", answer.Text())
	}
	wantEqual(t, "the audited checkpoint", trailOf(a, "session_abort", "checkpoint"), named[1])
	onB.Post("/v1/sessions/job/rollback", object{"checkpoint": named[1]}).Want(http.StatusOK)
	wantContains(t, onA.Ask("$ cat state").Text(), "before")
}

func TestPauseReachesEveryReplica(t *testing.T) {
	t.Parallel()
	const otherKey = "other-key-0123456789abcdef"
	var thinking, hungUp atomic.Bool
	m := startModel(t, func(ctx context.Context, req *scripted.Request) scripted.Reply {
		if req.Prompt() == "think" {
			thinking.Store(true)
			<-ctx.Done()
			hungUp.Store(true)
		}
		return scripted.Say("hello")
	})
	a, b := startPair(t, m, "keys: [{name: team, key: "+gateKey+"}, {name: other, key: "+otherKey+"}]")

	wait := askLater(a.As(gateKey), "think")
	testenv.Eventually(t, "the model to be called", thinking.Load)
	began := time.Now()
	b.Admin.Post("/admin/pause", object{"key": "team"}).Want(http.StatusOK)
	testenv.Eventually(t, "the model call to die", hungUp.Load)
	t.Logf("the model call died after %v", time.Since(began))
	wantEqual(t, "stopped", wait().Get("toolgate.stopped").Str, "aborted")
	a.As(otherKey).Ask("hi")

	a.Kill()
	a.Start()
	a.As(gateKey).Chat(completion(user("hi"))).WantError(http.StatusServiceUnavailable, "paused")
	b.Admin.Post("/admin/resume", object{"key": "team"}).Want(http.StatusOK)
	testenv.Eventually(t, "the key to work again", func() bool { return a.As(gateKey).Chat(completion(user("hi"))).Status == http.StatusOK })
	wantContains(t, trailOf(b, "admin_action", "action"), "pause", "resume")
}

func TestPauseOfEverythingSurvivesARestart(t *testing.T) {
	t.Parallel()
	m := startModel(t, scripted.Shell)
	p := startProxy(t, setup{Upstream: m.URL})
	p.Admin.Post("/admin/pause", nil).Want(http.StatusOK)
	p.Kill()
	p.Start()
	p.Chat(completion(user("hi"))).WantError(http.StatusServiceUnavailable, "paused")
	wantEqual(t, "the count of model calls", len(m.Requests()), 0)
	p.Admin.Post("/admin/resume", nil).Want(http.StatusOK)
	p.Ask("hi")
}
