package e2e

import (
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"toolgate/internal/chat/chattest"
	"toolgate/internal/scripted"
	"toolgate/internal/testenv"
)

// A bank takes payments, which are side effects that no rollback undoes. The
// second one hangs until release is called.
type bank struct {
	Config  string // offers the tool pay
	hanging chan struct{}
	release func()

	mu   sync.Mutex
	paid []string
}

func startBank(t *testing.T) *bank {
	released, release := context.WithCancel(t.Context())
	b := &bank{hanging: make(chan struct{}, 8), release: release}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		to := strings.TrimPrefix(r.URL.Path, "/")
		b.mu.Lock()
		b.paid = append(b.paid, to)
		b.mu.Unlock()
		if to == "second" {
			b.hanging <- struct{}{}
			<-released.Done()
		}
		fmt.Fprint(w, "paid ", to)
	}))
	t.Cleanup(server.Close)
	b.Config = fmt.Sprintf(`
keys: [{name: sdk, key: %s, tools: [terminal, custom]}]
custom_tools:
  - {name: pay, description: Pay., parameters: {type: object, properties: {to: {type: string}}}, http: {method: POST, url: "%s/{to}"}}
`, sdkKey, server.URL)
	return b
}

func (b *bank) payments() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.Join(b.paid, " ")
}

// payer writes a file, pays three times, and answers with the file and all that it was told.
func payer(_ context.Context, req *scripted.Request) scripted.Reply {
	pay := func(to string) scripted.Call { return scripted.Tool("pay", scripted.Args{"to": to}) }
	steps := []scripted.Reply{
		scripted.Do(scripted.Bash("mkdir -p outputs; echo paid >> outputs/ledger"), pay("first")),
		scripted.Do(pay("second"), pay("third")),
		scripted.Do(scripted.Bash("echo lines=$(wc -l < outputs/ledger)")),
	}
	if round := req.Round(); round < len(steps) {
		return steps[round]
	}
	return scripted.Say(strings.Join(req.Results(), "\n"))
}

var impatientClients = map[string]func(t *testing.T, timeout string) *exec.Cmd{
	"python": func(t *testing.T, timeout string) *exec.Cmd {
		return exec.CommandContext(t.Context(), sdkPython(t), "sdk/impatient_client.py", timeout)
	},
	"node": func(t *testing.T, timeout string) *exec.Cmd { return nodeCommand(t, "impatient_client.mjs", timeout) },
}

func TestAnSDKThatTimesOutCausesEachEffectOnce(t *testing.T) {
	t.Parallel()
	for name, command := range impatientClients {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cmd, b, m := command(t, "6"), startBank(t), startModel(t, payer)
			p := startProxy(t, setup{Upstream: m.URL, Config: b.Config})
			// The run lasts until the SDK has given up once.
			door := httptest.NewServer(&httputil.ReverseProxy{ErrorLog: log.New(io.Discard, "", 0), Rewrite: func(r *httputil.ProxyRequest) {
				r.Out.URL.Scheme, r.Out.URL.Host = "http", strings.TrimPrefix(p.URL, "http://")
				if r.In.Header.Get("X-Stainless-Retry-Count") != "0" {
					b.release()
				}
			}})
			defer door.Close()
			wantContains(t, runSDK(t, &proxy{client: client{URL: door.URL}}, sdkKey, cmd), "paid second", "paid third", "lines=1", "[ledger](")
			wantEqual(t, "payments", b.payments(), "first second third")
			wantEqual(t, "model calls", len(m.Requests()), 4)
		})
	}
}

func TestARetryThroughNginxOutlivesAKilledReplica(t *testing.T) {
	t.Parallel()
	for name, command := range impatientClients {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cmd, b, m := command(t, "120"), startBank(t), startModel(t, payer)
			doomed, heir := startPair(t, m, b.Config)
			url, https := startNginx(t, strings.TrimPrefix(doomed.URL, "http://")+"; server "+strings.TrimPrefix(heir.URL, "http://")+" backup")
			roots := certificateOf(t, https, url)
			cmd.Env = []string{"SSL_CERT_FILE=" + roots, "NODE_EXTRA_CA_CERTS=" + roots}
			go func() {
				<-b.hanging
				doomed.Kill()
			}()
			answer := runSDK(t, &proxy{client: client{URL: url}}, sdkKey, cmd)
			wantContains(t, answer, "paid first", "may have run", "paid third", "lines=1", "[ledger](")
			wantEqual(t, "payments", b.payments(), "first second third")
			wantEqual(t, "model calls", len(m.Requests()), 4)
		})
	}
}

// certificateOf returns a file with the server's certificate.
func certificateOf(t *testing.T, c *http.Client, url string) string {
	resp, err := c.Get(url + "/healthz")
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	name := filepath.Join(t.TempDir(), "roots.pem")
	if err := os.WriteFile(name, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: resp.TLS.PeerCertificates[0].Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

func TestRuns(t *testing.T) {
	t.Parallel()
	var down atomic.Bool
	m := startModel(t, func(ctx context.Context, req *scripted.Request) scripted.Reply {
		switch {
		case req.Prompt() != "fragile":
			return scripted.Shell(ctx, req)
		case req.Round() == 0:
			return scripted.Do(scripted.Bash("echo paid >> ledger; export KEPT=alive"))
		case down.Load():
			return scripted.Reply{Status: http.StatusBadRequest, Text: `{"error": {"message": "not now"}}`}
		case req.Round() == 1:
			return scripted.Do(scripted.Bash("echo [$(cat ledger) $KEPT]"))
		}
		return scripted.Say(req.Last())
	})
	a, b := startPair(t, m, "keys: [{name: team, key: "+gateKey+"}, {name: other, key: "+sdkKey+"}]")

	t.Run("an error after a tool names the session, and the same request goes on in it", func(t *testing.T) {
		c := a.In(t).As(gateKey)
		down.Store(true)
		failed := c.Chat(completion(user("fragile"))).Want(http.StatusFailedDependency)
		session := failed.Header.Get("X-Toolgate-Session")
		wantEqual(t, "the session in the body", failed.Get("toolgate.session").Str, session)
		wantContains(t, failed.Get("error.message").Str, "not now", session)
		wantEqual(t, "its file", c.Get("/v1/sessions/"+session+"/files/ledger").Body, "paid\n")

		down.Store(false)
		again := c.Ask("fragile")
		wantContains(t, again.Text(), "[paid alive]")
		wantEqual(t, "the run", again.Header.Get("X-Toolgate-Run"), failed.Header.Get("X-Toolgate-Run"))
		wantEqual(t, "the report", again.Get("toolgate.[session,iterations]").Raw, fmt.Sprintf("[%q,2]", session))
	})

	t.Run("an Idempotency-Key gets its answer again, on any replica", func(t *testing.T) {
		for i, body := range []object{completion(user("hi")), completion(user("$ echo $RANDOM")), with(completion(user("$ echo $RANDOM")), "stream", true)} {
			once := func(p *proxy, key string) client { return p.In(t).As(key).With("Idempotency-Key", fmt.Sprint(i)) }
			first := once(a, gateKey).Chat(body).Want(http.StatusOK)
			calls := len(m.Requests())
			again := once(b, gateKey).Chat(body).Want(http.StatusOK)
			if body["stream"] == nil {
				wantEqual(t, "the body", again.Body, first.Body)
			}
			wantEqual(t, "the text", textOf(t, again), textOf(t, first))
			once(b, gateKey).Chat(completion(user("other"))).WantError(http.StatusUnprocessableEntity, "idempotency_mismatch")
			wantEqual(t, "further model calls", len(m.Requests()), calls)
			wantEqual(t, "another key's answer", once(b, sdkKey).Ask("other").Text(), "other")
		}
		a.In(t).As(gateKey).With("Idempotency-Key", strings.Repeat("x", 257)).Chat(completion(user("hi"))).WantError(http.StatusBadRequest, "invalid_request")
	})

	t.Run("a first turn is aborted by its header, on any replica", func(t *testing.T) {
		seconds := fmt.Sprint("100.", rand.Uint32())
		stream, err := a.In(t).As(gateKey).Open(t.Context(), http.MethodPost, chatPath, with(completion(user("$ sleep "+seconds)), "stream", true))
		if err != nil {
			t.Fatal(err)
		}
		defer stream.Body.Close()
		abort := "/v1/runs/" + stream.Header.Get("X-Toolgate-Run") + "/abort"
		testenv.Eventually(t, "the tool to run", func() bool { return hostRuns("sleep\x00" + seconds) })
		b.In(t).As(sdkKey).Post(abort, nil).WantError(http.StatusNotFound, "run_not_found")
		wantEqual(t, "the abort", b.In(t).As(gateKey).Post(abort, nil).Want(http.StatusOK).Get("[aborted,checkpoint]").Raw, `[true,"c0"]`)
		rest, _ := io.ReadAll(stream.Body)
		wantContains(t, string(rest), `"stopped":"aborted"`, "[DONE]")
		wantEqual(t, "the tool runs on", hostRuns("sleep\x00"+seconds), false)
	})
}

// textOf is the content of an answer, streamed or not.
func textOf(t *testing.T, r response) string {
	if !strings.HasPrefix(r.Body, "data:") {
		return r.Text()
	}
	stream, err := chattest.Check([]byte(r.Body))
	if err != nil {
		t.Fatalf("%v in:\n%s", err, r.Body)
	}
	return stream.Content
}
