package main

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func contenderFor(t *testing.T, handler http.Handler) *contender {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return &contender{name: "test", url: server.URL + "/v1", keys: []string{"none"}}
}

func TestRaceCountsAllButTheWarmUp(t *testing.T) {
	l := &lab{runCmd: &runCmd{Slices: 3}}
	run := &trial{contender: contenderFor(t, newMock()), load: newLoad(order{kind: reply}, 20_000, 10), requests: 5, inFlight: 2}
	if err := l.race(t.Context(), run); err != nil || len(run.latencies) != 15 || len(run.cpu) != 3 {
		t.Errorf("got %d latencies in %d slices, %v; want 15 in 3", len(run.latencies), len(run.cpu), err)
	}
}

func TestWrongAnswersAreCaught(t *testing.T) {
	mock := newMock()
	tampered := func(old, new string) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			answer := httptest.NewRecorder()
			mock.ServeHTTP(answer, r)
			_, _ = w.Write([]byte(strings.Replace(answer.Body.String(), old, new, 1)))
		})
	}
	streamed := newLoad(order{kind: stream}, 1000, 1)
	for name, c := range map[string]struct {
		handler  http.Handler
		load     load
		addsTool bool
		ok       bool
	}{
		"a good stream":      {handler: mock, load: streamed, ok: true},
		"a response":         {handler: mock, load: responsesProtocol(false).load(responsesModel, order{kind: reply}, 1000, 3), ok: true},
		"a lost chunk":       {handler: tampered(chunkText, ""), load: streamed},
		"an unended stream":  {handler: tampered("data: [DONE]", ""), load: streamed},
		"another's answer":   {handler: tampered("ticket ", "ticket 9"), load: smallLoad},
		"tools not added":    {handler: mock, load: smallLoad, addsTool: true},
		"a call was not run": {handler: mock, load: toolLoad(2)},
		"an error":           {handler: http.NotFoundHandler(), load: smallLoad},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			asked := contenderFor(t, c.handler)
			asked.addsTool = c.addsTool
			if _, err := asked.ask(t.Context(), c.load); (err == nil) != c.ok {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestPercentile(t *testing.T) {
	times := []time.Duration{4, 1, 3, 2}
	if p50, p99 := percentile(times, 50), percentile(times, 99); p50 != 2 || p99 != 4 {
		t.Errorf("got %d and %d, want 2 and 4", p50, p99)
	}
}

func TestOnlyLoopbackIsAccepted(t *testing.T) {
	for addr, ok := range map[string]bool{"127.0.0.1:1": true, "[::1]:1": true, ":1": false, "example.com:1": false} {
		if err := checkLoopback(addr); (err == nil) != ok {
			t.Errorf("%s: got %v", addr, err)
		}
	}
}
