package e2e

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"toolgate/internal/scripted"
	"toolgate/internal/testenv"
)

// inBackground starts a chat request. Its channel gives the zero response if the request failed.
func inBackground(ctx context.Context, c client, body object) <-chan response {
	done := make(chan response, 1)
	go func() {
		resp, _ := c.Try(ctx, http.MethodPost, chatPath, body)
		resp.t = c.t
		done <- resp
	}()
	return done
}

// heldModel answers only when release is closed. It says when a call arrives and when one is cancelled.
func heldModel(t *testing.T) (m *model, arrived, cancelled, release chan struct{}) {
	arrived, cancelled, release = make(chan struct{}, 8), make(chan struct{}, 8), make(chan struct{})
	return startModel(t, func(ctx context.Context, req *scripted.Request) scripted.Reply {
		if strings.HasPrefix(req.Prompt(), "wait") {
			arrived <- struct{}{}
			select {
			case <-ctx.Done():
				cancelled <- struct{}{}
			case <-release:
			}
		}
		return scripted.Shell(ctx, req)
	}), arrived, cancelled, release
}

func TestAClientThatLeavesCancelsItsWork(t *testing.T) {
	t.Parallel()
	m, arrived, cancelled, _ := heldModel(t)
	p := startProxy(t, setup{Upstream: m.URL, Config: "profiles: {default: {limits: {retry_wait: 100ms}}}"})

	ctx, leave := context.WithCancel(t.Context())
	inBackground(ctx, p.client, completion(user("wait")))
	<-arrived
	leave()
	<-cancelled

	named := p.With("X-Toolgate-Session", "leaver")
	ctx, leave = context.WithCancel(t.Context())
	inBackground(ctx, named, completion(user("$ sleep 987654")))
	testenv.Eventually(t, "the tool to run", func() bool { return hostRuns("sleep\x00987654") })
	leave()
	testenv.Eventually(t, "the tool to die", func() bool { return !hostRuns("sleep\x00987654") })
	wantContains(t, named.Ask("$ echo alive").Text(), "alive")
}

func TestSIGTERMLetsRunningRequestsFinish(t *testing.T) {
	t.Parallel()
	m, arrived, _, release := heldModel(t)
	p := startProxy(t, setup{Upstream: m.URL})
	testenv.Eventually(t, "the banner to be read", func() bool { return strings.Contains(p.Log(), "curl ") })
	wantContains(t, p.Log(), p.URL+"/v1", "SQLite", "native", "curl ")

	answer := inBackground(t.Context(), p.client, completion(user("wait")))
	<-arrived
	p.Signal(syscall.SIGTERM)
	testenv.Eventually(t, "the listener to close", func() bool { return !p.ready() })
	close(release)
	wantEqual(t, "the answer", (<-answer).Want(http.StatusOK).Text(), "wait")
	testenv.Eventually(t, "the proxy to exit", p.Ended)
	wantEqual(t, "exit status", p.cmd.ProcessState.ExitCode(), 0)
}

func TestOverloadIsAQuickRefusal(t *testing.T) {
	t.Parallel()
	m, arrived, _, release := heldModel(t)
	p := startProxy(t, setup{Upstream: m.URL, Config: "{max_requests_in_flight: 2, max_request_size: 1MiB, max_bytes_in_flight: 1MiB}"})

	large := completion(user("wait" + strings.Repeat(".", 600<<10)))
	first := inBackground(t.Context(), p.client, large)
	<-arrived
	wantContains(t, sendRaw(t, p, "Content-Length: 600000", "").WantError(http.StatusServiceUnavailable, "overloaded").Body, "max_bytes_in_flight")

	testenv.Eventually(t, "the refusal to be logged", func() bool { return strings.Contains(p.Log(), "code=overloaded") })
	second := inBackground(t.Context(), p.client, completion(user("wait")))
	<-arrived
	refused := p.Chat(completion(user("hi"))).WantError(http.StatusServiceUnavailable, "overloaded")
	wantContains(t, refused.Body, "max_requests_in_flight")
	wantEqual(t, "Retry-After", refused.Header.Get("Retry-After"), "1")

	close(release)
	(<-first).Want(http.StatusOK)
	(<-second).Want(http.StatusOK)
}

// hostRuns reports whether a process's command line has text. Those of a native sandbox show too.
func hostRuns(text string) bool {
	files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	return slices.ContainsFunc(files, func(file string) bool {
		line, _ := os.ReadFile(file)
		return strings.Contains(string(line), text)
	})
}
