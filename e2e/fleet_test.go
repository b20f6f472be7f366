package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"

	"toolgate/internal/testenv"
)

// roundRobin is the plainest balancer: it knows nothing of sessions.
func roundRobin(t *testing.T, replicas []*proxy) client {
	var turn atomic.Uint32
	balancer := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme = "http"
		r.Out.URL.Host = strings.TrimPrefix(replicas[int(turn.Add(1))%len(replicas)].URL, "http://")
	}})
	t.Cleanup(balancer.Close)
	return client{t: t, URL: balancer.URL}
}

func TestAnyReplicaServesAnyTurn(t *testing.T) {
	t.Parallel()
	blobs, m := testenv.S3(t), startModel(t, handyModel)
	start := func(t *testing.T, redisURL string) ([]*proxy, client) {
		s := setup{Upstream: m.URL, Config: talkerKeys + fmt.Sprintf(`
redis: %q
blobs: %q
sandbox: {pool_size: 0}
profiles: {default: {policy: {approver: user, confirm_commands: [touch]}}}`, redisURL, blobs)}
		replicas := []*proxy{startProxy(t, s), startProxy(t, s), startProxy(t, s)}
		return replicas, roundRobin(t, replicas).As(talkerKey)
	}

	t.Run("Redis", func(t *testing.T) {
		replicas, fleet := start(t, testenv.Redis(t).URL())
		tourFleet(t, replicas, fleet)
	})
	t.Run("Cluster", func(t *testing.T) {
		replicas, fleet := start(t, testenv.RedisCluster(t).URL())
		tourFleet(t, replicas, fleet)
	})
	t.Run("Sentinel", func(t *testing.T) {
		sentinel := testenv.RedisSentinel(t)
		replicas, fleet := start(t, sentinel.URL())
		tourFleet(t, replicas, fleet)

		before := talk{via: fleet}.say("$ echo survives > f")
		awaitReplication(t, sentinel)
		sentinel.Master.Stop()
		for _, replica := range replicas {
			var answer response
			testenv.Eventually(t, "a replica to follow the failover", func() bool {
				answer = replica.As(talkerKey).Chat(before.next("$ cat f"))
				return answer.Status == http.StatusOK
			})
			wantContains(t, answer.Text(), "survives")
		}
	})
}

// tourFleet has seven turns, so that it twice comes back to each replica's stale sandbox.
func tourFleet(t *testing.T, replicas []*proxy, fleet client) {
	for _, via := range []client{fleet, fleet.With("X-Toolgate-Session", "tour")} {
		k, want := talk{via: via}, ""
		var turns []talk
		for i := range 7 {
			want += fmt.Sprint(i)
			k = k.say(fmt.Sprintf("$ echo -n %d >> f; echo [$(cat f)]", i)).wants("[" + want + "]")
			turns = append(turns, k)
			wantEqual(t, "the session", k.session(), turns[0].session())
		}
		path := "/v1/sessions/" + k.session()
		wantEqual(t, "the count of calls", via.Get(path).Get("tool_calls").Int(), 7)

		via.Do(http.MethodPut, path+"/files/sent", "put").Want(http.StatusOK)
		k = k.say("$ touch approved").wants("approve").say("approve")
		k = k.say("$ mkdir outputs; cat f approved sent > outputs/all")
		link := strings.TrimPrefix(k.last.Get("toolgate.files.0.url").Str, fleet.URL)
		for _, replica := range replicas {
			wantEqual(t, "the linked file", replica.Get(link).Body, "0123456put")
		}

		via.Post(path+"/rollback", object{"checkpoint": "c2"}).Want(http.StatusOK)
		k.say("$ echo [$(ls) $(cat f)]").wants("[f 01]")
		if k.session() != "tour" {
			turns[3].say("$ echo [$(cat f)]").wants("[0123]")
		}
		via.Do(http.MethodDelete, path, nil).Want(http.StatusOK)
		for _, replica := range replicas {
			replica.Get(link).Want(http.StatusNotFound)
		}
	}
}

// awaitReplication is needed because a failover may lose whatever the replica has yet to get.
func awaitReplication(t *testing.T, s *testenv.Sentinel) {
	master, replica := redis.NewClient(&redis.Options{Addr: s.Master.Addr}), redis.NewClient(&redis.Options{Addr: s.Replica.Addr})
	defer master.Close()
	defer replica.Close()
	testenv.Eventually(t, "Redis to replicate", func() bool {
		return master.Set(t.Context(), "marker", 1, 0).Err() == nil && replica.Exists(t.Context(), "marker").Val() == 1
	})
}
