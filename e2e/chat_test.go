package e2e

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"toolgate/internal/scripted"
	"toolgate/internal/testenv"
)

// runChat runs the chat command on some input, and returns its two outputs and its status.
func runChat(t *testing.T, p *proxy, input string, args ...string) (answers, status string, code int) {
	t.Helper()
	cmd := p.Command(append([]string{"chat"}, args...)...)
	var stdout, stderr bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()
}

func TestChatCommand(t *testing.T) {
	t.Parallel()
	const key, takeover = "chat-key-0123456789abcdef", "\x1b]0;title\a\x1b[2J"
	model := startModel(t, func(ctx context.Context, req *scripted.Request) scripted.Reply {
		switch prompt := req.Prompt(); {
		case prompt == "take over":
			return scripted.Say("before" + takeover + "after")
		case strings.Contains(req.Last(), "sum this"):
			return scripted.Do(scripted.Bash("awk '{s += $1} END {print \"sum\", s}' uploads/numbers.txt"))
		case req.Round() > 0:
			return scripted.Say(req.Last())
		}
		return scripted.Shell(ctx, req)
	})
	p := startProxy(t, setup{Upstream: model.URL, Config: `
keys: [{name: person, key: ` + key + `}]
models: [{name: scripted, input_usd_per_mtok: 1, output_usd_per_mtok: 1}]`})
	connect := []string{"--url", p.URL + "/v1", "--key", key}

	t.Run("a conversation keeps its sandbox until /new", func(t *testing.T) {
		answers, status, code := runChat(t, p, "$ echo $((6 * 7)) >n\n$ echo got $(cat n)\n/new\n$ cat n\n/quit\nunsent\n", connect...)
		wantEqual(t, "the exit status", code, 0)
		wantContains(t, answers, "got 42", "No such file")
		wantContains(t, status, "Running run_bash `cat n`", "run_bash: ok", "1 tool call, ", "$0.00", " in all)")
		wantEqual(t, "the last prompt", model.LastRequest().Prompt(), "$ cat n")
	})
	t.Run("a file is attached", func(t *testing.T) {
		file := filepath.Join(t.TempDir(), "numbers.txt")
		if err := os.WriteFile(file, []byte("20\n22\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		answers, status, _ := runChat(t, p, "", append(connect, "--attach", file, "sum", "this")...)
		wantContains(t, answers+status, "sum 42")
	})
	t.Run("the model cannot drive the terminal", func(t *testing.T) {
		answers, _, _ := runChat(t, p, "take over", connect...)
		wantEqual(t, "the answer", answers, "before\ufffd]0;title\ufffd\ufffd[2Jafter\n")
	})
	t.Run("failures name the cure", func(t *testing.T) {
		for cure, url := range map[string]string{"--key": p.URL, "toolgate serve": "http://" + testenv.FreeAddr(t)} {
			_, status, code := runChat(t, p, "", "--url", url+"/v1", "hello")
			wantEqual(t, "the exit status", code, 1)
			wantContains(t, status, cure)
		}
	})
}
