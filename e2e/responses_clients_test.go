package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"toolgate/internal/scripted"
)

// forecaster's first turn is a mixed round. Its second reads a file of the first,
// and it answers with every result that it sees, so with the hidden history too.
func forecaster(_ context.Context, req *scripted.Request) (reply scripted.Reply) {
	switch {
	case req.Round() > 0:
		reply = scripted.Say(resultTags.ReplaceAllString(strings.Join(req.Results(), ", "), ""))
	case req.Prompt() == "weather":
		reply = scripted.Do(scripted.Bash("echo $((6 * 7)) | tee n"), scripted.Tool("get_weather", scripted.Args{"city": "Oslo"}))
	default:
		reply = scripted.Do(scripted.Bash("echo $(($(cat n) + 1))"))
	}
	reply.Reasoning = "Let me think."
	return reply
}

// keyFor is the key that keysFor gives a name.
func keyFor(name string) string { return "key-0123456789abcdef-" + name }

// keysFor is a config in which each name has a key, with a budget, and every model has a price.
func keysFor(names ...string) string {
	config := "models: [{name: '*', input_usd_per_mtok: 1, output_usd_per_mtok: 1}]\nkeys:\n"
	for _, name := range names {
		config += fmt.Sprintf("  - {name: %s, key: %s, budgets: [{usd: 50, per: total}]}\n", name, keyFor(name))
	}
	return config
}

func wantSpend(t *testing.T, c client) {
	t.Helper()
	if budget := c.Get("/v1/budget").Want(http.StatusOK).Get("budgets.0"); budget.Get("spent").Float() <= 0 || budget.Get("held").Float() != 0 {
		t.Errorf("the ledger has %s", budget)
	}
}

// responsesClient prepares a Python script of sdk/responses, with an empty home and with tracing off.
func responsesClient(t *testing.T, script string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), sdkPython(t), append([]string{filepath.Join("sdk", "responses", script)}, args...)...)
	cmd.Env = []string{"HOME=" + t.TempDir(), "OPENAI_AGENTS_DISABLE_TRACING=1"}
	return cmd
}

func TestTodaysClientsSpeakResponses(t *testing.T) {
	t.Parallel()
	python, node := []string{"openai", "agents", "pydantic-ai", "langchain", "llm"}, []string{"node", "vercel"}
	onBothAPIs(t, forecaster, func(t *testing.T, _ *model, upstreams string) {
		names := slices.Concat(python, node, []string{"go"})
		via := inspect(t, startProxy(t, setup{Config: upstreams + keysFor(names...)}))
		for _, name := range names {
			t.Run(name, func(t *testing.T) {
				var answers []string
				switch target := (&proxy{client: via}); {
				case slices.Contains(python, name):
					_ = json.Unmarshal([]byte(runSDK(t, target, keyFor(name), responsesClient(t, "frameworks.py", name))), &answers)
				case slices.Contains(node, name):
					_ = json.Unmarshal([]byte(runSDK(t, target, keyFor(name), nodeCommand(t, "responses/frameworks.mjs", name))), &answers)
				default:
					_ = json.Unmarshal([]byte(runSDK(t, target, keyFor(name), goClient(t, "responses"))), &answers)
				}
				const turns = "42, sunny in Oslo | 42, sunny in Oslo,43"
				wantEqual(t, "the answers, unstreamed and streamed", strings.Join(answers, " | "), turns+" | "+turns)
				wantSpend(t, via.In(t).As(keyFor(name)))
			})
		}
	})
}

// coder has a coding agent run one command, through whichever shell that has.
func coder(_ context.Context, req *scripted.Request) scripted.Reply {
	const command = "echo changed >> notes.txt"
	script := fmt.Sprintf(`text(await tools.exec_command({cmd: %q}))`, command)
	reply := scripted.Say("All done.")
	switch tools := req.Tools(); {
	case req.Round() > 0:
	case slices.Contains(tools, "functions.exec"):
		reply = scripted.Do(scripted.Call{Name: "functions.exec", Arguments: script})
	case slices.Contains(tools, "exec"):
		reply = scripted.Do(scripted.Tool("exec", scripted.Args{"input": script}))
	case slices.Contains(tools, "exec_command"):
		reply = scripted.Do(scripted.Tool("exec_command", scripted.Args{"cmd": command}))
	case slices.Contains(tools, "bash"):
		reply = scripted.Do(scripted.Tool("bash", scripted.Args{"command": command, "description": "Add a line"}))
	}
	reply.Reasoning = "Let me think."
	return reply
}

func codexCommand(t *testing.T, via client, key string, args ...string) *exec.Cmd {
	cmd := agentCommand(t, "codex", append([]string{"exec", "--skip-git-repo-check", "--sandbox", "workspace-write",
		"-c", fmt.Sprintf("openai_base_url=%q", via.URL+"/v1"), "-c", "check_for_update_on_startup=false", "-c", "analytics.enabled=false",
		"-c", "features.plugins=false", "-c", "features.apps=false", "Add a line to the notes."}, args...)...)
	cmd.Env = append(cmd.Env, "CODEX_API_KEY="+key)
	return cmd
}

func opencodeCommand(t *testing.T, via client, key string) *exec.Cmd {
	cmd := agentCommand(t, "opencode", "run", "--model", "openai/gpt-5", "Add a line to the notes.")
	cmd.Env = append(cmd.Env, "OPENAI_API_KEY="+key, fmt.Sprintf(
		`OPENCODE_CONFIG_CONTENT={"share":"disabled","enabled_providers":["openai"],"provider":{"openai":{"options":{"baseURL":%q}}}}`, via.URL+"/v1"))
	return cmd
}

func TestCodingAgentsChangeARealFile(t *testing.T) {
	t.Parallel()
	agents := map[string]func(*testing.T, client, string) *exec.Cmd{
		"codex": func(t *testing.T, via client, key string) *exec.Cmd { return codexCommand(t, via, key) },
		"qwen": func(t *testing.T, via client, key string) *exec.Cmd {
			return codexCommand(t, via, key, "--model", "qwen3")
		},
		"opencode": opencodeCommand,
	}
	onBothAPIs(t, coder, func(t *testing.T, m *model, upstreams string) {
		via := inspect(t, startProxy(t, setup{Config: upstreams + keysFor("codex", "qwen", "opencode")}))
		for name, command := range agents {
			t.Run(name, func(t *testing.T) {
				cmd := command(t, via, keyFor(name))
				notes := filepath.Join(cmd.Dir, "notes.txt")
				if err := os.WriteFile(notes, []byte("first\n"), 0o600); err != nil {
					t.Fatal(err)
				}
				out, err := cmd.CombinedOutput()
				if got, _ := os.ReadFile(notes); err != nil || string(got) != "first\nchanged\n" || !strings.Contains(string(out), "All done.") {
					t.Errorf("the notes are %q after %v:\n%s", got, err, out)
				}
				wantSpend(t, via.In(t).As(keyFor(name)))
			})
		}
		for _, req := range m.Requests() {
			if tools := req.Tools(); slices.ContainsFunc([]string{"run_bash", "execute_code", "read_file"}, func(own string) bool { return slices.Contains(tools, own) }) {
				t.Errorf("the model has a second shell among %q", tools)
			}
		}
	})
}

func TestCodingAgentsSayWhenTheBudgetIsSpent(t *testing.T) {
	t.Parallel()
	p := startProxy(t, setup{Upstream: startModel(t, coder).URL, Config: "keys: [{name: ann, key: " + annKey + ", budgets: [{requests: 1, per: total}]}]"})
	p.As(annKey).Respond(asking("Spend it."))
	reason := p.As(annKey).Post(responsesPath, asking("More.")).WantError(http.StatusPaymentRequired, "budget_exhausted").Get("error.message").Str
	for _, cmd := range []*exec.Cmd{codexCommand(t, p.client, annKey), opencodeCommand(t, p.client, annKey)} {
		out, _ := cmd.CombinedOutput()
		wantContains(t, string(out), reason)
	}
}

// bookkeeper draws a conclusion from an upload, and leaves it in a file.
func bookkeeper(_ context.Context, req *scripted.Request) scripted.Reply {
	const code = "total = sum(map(int, open('uploads/sales.csv')))\nopen('outputs/total.txt', 'w').write(str(total))\nprint(total)"
	switch {
	case req.Round() > 0:
		return scripted.Say("It is " + regexp.MustCompile(`(?m)^\d+$`).FindString(req.Last()) + ".")
	case req.Prompt() == "again":
		return scripted.Do(scripted.Tool("execute_code", scripted.Args{"code": "print(total + 1)"}))
	case req.Prompt() == "shell":
		return scripted.Do(scripted.Bash("wc -l < uploads/sales-2.csv; exit 3"))
	}
	return scripted.Do(scripted.Tool("execute_code", scripted.Args{"code": "import os; os.makedirs('outputs', exist_ok=True)\n" + code}))
}

func TestProgramsForHostedToolsRunOnAnyModel(t *testing.T) {
	t.Parallel()
	onBothAPIs(t, bookkeeper, func(t *testing.T, _ *model, upstreams string) {
		via := inspect(t, startProxy(t, setup{Config: upstreams + keysFor("ann")}))
		wantEqual(t, "the script's last word", runSDK(t, &proxy{client: via}, keyFor("ann"), responsesClient(t, "hosted.py")), "ok\n")
		wantSpend(t, via.As(keyFor("ann")))
	})
}
