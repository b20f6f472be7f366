package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"

	"toolgate/internal/scripted"
)

// thinkingShell is sdkModel with a command for each prompt that starts with "$ ", and with reasoning in every round.
func thinkingShell(ctx context.Context, req *scripted.Request) (reply scripted.Reply) {
	line, _, _ := strings.Cut(req.Prompt(), "\n")
	switch command, ok := strings.CutPrefix(line, "$ "); {
	case !ok:
		reply = sdkModel(ctx, req)
	case req.Round() == 0:
		reply = scripted.Reply{Text: "Running it.", Calls: []scripted.Call{scripted.Bash(command)}}
	default:
		reply = scripted.Say(resultTags.ReplaceAllString(req.Last(), ""))
	}
	reply.Reasoning = fmt.Sprintf("This is round %d.", req.Round())
	return reply
}

func TestAnthropicsSDK(t *testing.T) {
	t.Parallel()
	claude := startClaude(t, thinkingShell)
	p := startProxy(t, setup{Config: claude.upstreams(startModel(t, thinkingShell)) + "keys: [{name: sdk, key: " + sdkKey + "}]"})
	for _, model := range []string{claudeModel, scripted.Model} {
		t.Run(model, func(t *testing.T) {
			t.Parallel()
			var got sdkReport
			out := runSDK(t, p, sdkKey, exec.CommandContext(t.Context(), sdkPython(t), filepath.Join("sdk", "anthropic_client.py"), model))
			if err := json.Unmarshal([]byte(out), &got); err != nil {
				t.Fatalf("the client printed %s", out)
			}
			want := sdkReport{
				"parsed": "Answer(value=42)", "counted": "True", "listed": "model",
				"wrong_key": "401 authentication_error", "no_messages": "400 invalid_request_error",
				"no_container": "404 not_found_error", "broken_stream": "200 api_error",
			}
			for _, way := range []string{" unstreamed", " streamed"} {
				maps.Copy(want, sdkReport{"two_turns" + way: "thinking: 42", "mixed_round" + way: "I got 42, sunny in Oslo.", "code_execution" + way: "42 twice.txt 42 3 42"})
			}
			for name := range want {
				wantEqual(t, name, got[name], want[name])
			}
			if refused := claude.Refusals(); model == claudeModel && len(refused) > 0 {
				t.Errorf("the upstream refused %d calls: %q", len(refused), refused)
			}
		})
	}
}

// editor has Claude Code read a file and change it.
func editor(path string) scripted.Script {
	steps := []scripted.Call{
		scripted.Tool("Read", scripted.Args{"file_path": path}),
		scripted.Tool("Edit", scripted.Args{"file_path": path, "old_string": "helo", "new_string": "hello"}),
	}
	return func(_ context.Context, req *scripted.Request) scripted.Reply {
		if done := len(req.Results()); done < len(steps) && len(req.Tools()) > 0 {
			return scripted.Reply{Reasoning: fmt.Sprintf("Step %d.", done), Calls: steps[done : done+1]}
		}
		return scripted.Say("The word is mended.")
	}
}

// tap stands before a server, and keeps the requests that pass.
type tap struct {
	URL string

	mu   sync.Mutex
	seen []*scripted.Request
}

func startTap(t *testing.T, target string) *tap {
	address, _ := url.Parse(target)
	tap, next := &tap{}, httputil.NewSingleHostReverseProxy(address)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Body = io.NopCloser(bytes.NewReader(body)); r.URL.Path == messagesPath {
			tap.mu.Lock()
			tap.seen = append(tap.seen, &scripted.Request{Header: r.Header.Clone(), Wire: body})
			tap.mu.Unlock()
		}
		next.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	tap.URL = server.URL
	return tap
}

func (t *tap) Requests() []*scripted.Request {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.seen
}

// claudeCodeTask is a folder with a misspelt file, and the real Claude Code to mend it.
type claudeCodeTask struct {
	*exec.Cmd
	file string
}

func newClaudeCodeTask(t *testing.T) claudeCodeTask {
	cmd := agentCommand(t, "claude", "--print", "--model", claudeModel, "--permission-mode", "acceptEdits", "Mend the spelling in greeting.txt.")
	task := claudeCodeTask{cmd, filepath.Join(cmd.Dir, "greeting.txt")}
	if err := os.WriteFile(task.file, []byte("helo\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	return task
}

// run returns what Claude Code printed, and what is in the file then.
func (c claudeCodeTask) run(baseURL string) (printed, contents string) {
	c.Env = append(c.Env, "ANTHROPIC_BASE_URL="+baseURL, "ANTHROPIC_API_KEY="+sdkKey)
	out, _ := c.CombinedOutput()
	data, _ := os.ReadFile(c.file)
	return string(out), string(data)
}

func TestClaudeCodeOnClaudeIsPassedOnUnchanged(t *testing.T) {
	t.Parallel()
	task := newClaudeCodeTask(t)
	claude := startClaude(t, editor(task.file))
	p := startProxy(t, setup{Config: claude.upstreams() + claudePrices +
		"keys: [{name: dev, key: " + sdkKey + ", budgets: [{usd: 1, per: total}]}]"})
	before := startTap(t, p.URL)

	printed, contents := task.run(before.URL)
	wantContains(t, printed, "The word is mended.")
	wantEqual(t, "the file", contents, "hello\n")

	sent, arrived := before.Requests(), claude.Requests()
	if len(sent) < 3 || len(sent) != len(arrived) {
		t.Fatalf("Claude Code sent %d requests, and %d arrived; refused: %q", len(sent), len(arrived), claude.Refusals())
	}
	for i := range sent {
		var want, got object
		if json.Unmarshal(sent[i].Wire, &want) != nil || json.Unmarshal(arrived[i].Wire, &got) != nil {
			t.Fatalf("request %d is no JSON", i)
		}
		if got["max_tokens"].(float64) >= want["max_tokens"].(float64) {
			t.Errorf("request %d has the cap %v, which a dollar cannot pay for", i, got["max_tokens"])
		}
		if want["max_tokens"] = got["max_tokens"]; !reflect.DeepEqual(got, want) {
			t.Errorf("request %d was\n%s\nand arrived as\n%s", i, sent[i].Wire, arrived[i].Wire)
		}
		wantEqual(t, "the key", arrived[i].Header.Get("X-Api-Key"), claudeKey)
		wantEqual(t, "the betas", arrived[i].Header.Get("Anthropic-Beta"), sent[i].Header.Get("Anthropic-Beta"))
	}
	if spent := p.As(sdkKey).Get("/v1/budget").Get("budgets.0.spent").Float(); spent <= 0 {
		t.Errorf("the ledger shows %v", spent)
	}
}

func TestClaudeCodeRunsOnAChatModelByAnAlias(t *testing.T) {
	t.Parallel()
	task := newClaudeCodeTask(t)
	model := startModel(t, editor(task.file))
	p := startProxy(t, setup{Upstream: model.URL, Config: `keys: [{name: dev, key: ` + sdkKey + `, models: [scripted], aliases: [{name: "claude-*", model: scripted}]}]`})

	printed, contents := task.run(p.URL)
	wantContains(t, printed, "The word is mended.")
	wantEqual(t, "the file", contents, "hello\n")

	last := model.LastRequest()
	wantEqual(t, "the model", last.Get("model").Str, scripted.Model)
	wantEqual(t, "the roles", strings.Join(last.Roles(), " "), "system user assistant tool assistant tool")
	wantEqual(t, "the reasoning", last.Get("messages.2.reasoning_content").Str, "Step 0.")
	if body := string(last.Body); strings.Contains(body, "run_bash") || strings.Contains(body, `"cache_control"`) || last.Get("user").Exists() {
		t.Errorf("the model got a second shell, cache marks or the session as its user: %s", body)
	}
}

func TestClaudeCodeSaysWhyItIsRefused(t *testing.T) {
	t.Parallel()
	claude := startClaude(t, scripted.Shell)
	for says, key := range map[string]string{"budget": "key: " + sdkKey + ", budgets: [{usd: 0.001, per: day}]", "API key": "key: other-" + sdkKey} {
		task := newClaudeCodeTask(t)
		printed, _ := task.run(startProxy(t, setup{Config: claude.upstreams() + claudePrices + "keys: [{name: dev, " + key + "}]"}).URL)
		wantContains(t, printed, says)
	}
	wantEqual(t, "calls upstream", len(claude.Requests()), 0)
}
