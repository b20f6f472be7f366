package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"toolgate/internal/scripted"
	"toolgate/internal/testenv"
)

// installed returns the path of something that scripts/install-sdks puts in .tools.
func installed(t testing.TB, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("..", ".tools", name))
	if err == nil {
		_, err = os.Stat(path)
	}
	if err != nil {
		testenv.Missing(t, "this test needs scripts/install-sdks to have run: %v", err)
	}
	return path
}

// sdkPython is the path of a Python that has openai and LangChain.
func sdkPython(t testing.TB) string {
	t.Helper()
	return installed(t, "python/bin/python")
}

// runSDK runs a client that finds the proxy as SDKs do, by OPENAI_BASE_URL and
// OPENAI_API_KEY, and returns its standard output.
func runSDK(t testing.TB, p *proxy, key string, cmd *exec.Cmd) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	cmd.Env = append(cmd.Env, "OPENAI_BASE_URL="+p.URL+"/v1", "OPENAI_API_KEY="+key)
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return string(out)
}

const sdkKey = "sdk-key-0123456789abcdef"

var resultTags = regexp.MustCompile(`\s*</?tool_result[^>]*>\s*`)

// sdkModel knows four prompts. Each has the sandbox work out a number that is nowhere in the request.
func sdkModel(_ context.Context, req *scripted.Request) scripted.Reply {
	compute := scripted.Bash("echo $((6 * 7))")
	results := resultTags.ReplaceAllString(strings.Join(req.Results(), ", "), "")
	switch prompt := req.Prompt(); {
	case results == "" && prompt == "weather":
		return scripted.Do(compute, scripted.Tool("get_weather", scripted.Args{"city": "Oslo"}))
	case results == "":
		return scripted.Do(compute)
	case prompt == "json":
		return scripted.Say(`{"value": ` + results + `}`)
	case prompt == "break":
		return scripted.Reply{Text: "The answer is", AfterText: func() bool { return false }}
	}
	return scripted.Say("I got " + results + ".")
}

// sdkReport is what a client saw in each case.
type sdkReport = map[string]string

func TestSDKs(t *testing.T) {
	t.Parallel()
	p := startProxy(t, setup{Upstream: startModel(t, sdkModel).URL, Config: "keys: [{name: sdk, key: " + sdkKey + "}]"})
	check := func(name string, drive func(*testing.T) sdkReport, more sdkReport) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			want := sdkReport{
				"unstreamed":        "I got 42.",
				"streamed":          "I got 42.",
				"own_tool":          "I got 42, sunny in Oslo.",
				"own_tool_streamed": "I got 42, sunny in Oslo.",
				"refusal":           "401 invalid_api_key",
				"broken_stream":     "upstream_error",
			}
			maps.Copy(want, more)
			got := drive(t)
			for name := range want {
				wantEqual(t, name, got[name], want[name])
			}
		})
	}
	report := func(t *testing.T, cmd *exec.Cmd) (got sdkReport) {
		if out := runSDK(t, p, sdkKey, cmd); json.Unmarshal([]byte(out), &got) != nil {
			t.Fatalf("the client printed %s", out)
		}
		return got
	}
	python := func(script string) func(*testing.T) sdkReport {
		return func(t *testing.T) sdkReport {
			return report(t, exec.CommandContext(t.Context(), sdkPython(t), filepath.Join("sdk", script)))
		}
	}
	node := func(script string, args ...string) func(*testing.T) sdkReport {
		return func(t *testing.T) sdkReport { return report(t, nodeCommand(t, script, args...)) }
	}

	check("openai-go", func(t *testing.T) sdkReport { return report(t, goClient(t, "chat")) }, nil)
	check("python openai", python("openai_client.py"), sdkReport{"chunks": "I got 42.", "parsed": "[Answer(value=42), Answer(value=42)]"})
	check("langchain", python("langchain_client.py"), nil)
	check("node openai", node("openai_client.mjs"), nil)
	check("vercel openai", node("vercel_client.mjs", "openai"), nil)
	check("vercel compatible", node("vercel_client.mjs", "compatible"), nil)
}

// nodeCommand gives Node the script as its input, so that imports are looked for in .tools.
func nodeCommand(t *testing.T, script string, args ...string) *exec.Cmd {
	source, err := os.ReadFile(filepath.Join("sdk", script))
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), testenv.Need(t, "node"), append([]string{"--input-type=module", "-"}, args...)...)
	cmd.Dir, cmd.Stdin = filepath.Dir(installed(t, "node/node_modules")), bytes.NewReader(source)
	return cmd
}

func goClient(t *testing.T, api string) *exec.Cmd {
	return exec.CommandContext(t.Context(), installed(t, "go/client"), api)
}
