package e2e

import (
	"net/http"
	"syscall"
	"testing"

	"toolgate/internal/testenv"
)

func TestAStoppingReplicaServesOnForItsDelay(t *testing.T) {
	t.Parallel()
	p := startProxy(t, setup{Upstream: startModel(t, greets).URL, Config: "shutdown_delay: 1h"})
	p.Signal(syscall.SIGTERM)
	testenv.Eventually(t, "answers to end their connections", func() bool {
		answer, err := p.Open(t.Context(), http.MethodPost, chatPath, completion(user("hi")))
		if err != nil || answer.StatusCode != http.StatusOK {
			t.Fatalf("a request was dropped: %v, %v", answer, err)
		}
		defer answer.Body.Close()
		return answer.Close
	})
	p.Get("/readyz").WantError(http.StatusServiceUnavailable, "shutting_down")

	p.Signal(syscall.SIGINT)
	testenv.Eventually(t, "a second signal to end the delay", p.Ended)
}
