package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/ssestream"
	"github.com/tidwall/gjson"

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

	check("openai-go", func(t *testing.T) sdkReport { return driveGoSDK(t, p) }, nil)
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

type goSDK struct {
	*testing.T
	completions openai.ChatCompletionService
}

func driveGoSDK(t *testing.T, p *proxy) sdkReport {
	sdk := goSDK{t, openai.NewClient(option.WithBaseURL(p.URL+"/v1"), option.WithAPIKey(sdkKey)).Chat.Completions}
	report := sdkReport{
		"unstreamed":        sdk.converse(sdk.unstreamed, "compute"),
		"streamed":          sdk.converse(sdk.streamed, "compute"),
		"own_tool":          sdk.converse(sdk.unstreamed, "weather"),
		"own_tool_streamed": sdk.converse(sdk.streamed, "weather"),
	}
	_, err := sdk.completions.New(t.Context(), goSDKRequest("compute"), option.WithAPIKey("wrong"))
	if refusal, ok := errors.AsType[*openai.Error](err); ok {
		report["refusal"] = fmt.Sprint(refusal.StatusCode, " ", refusal.Code)
	}
	_, err = sdk.streamed(goSDKRequest("break"))
	if broken, ok := errors.AsType[*ssestream.StreamError](err); ok {
		report["broken_stream"] = gjson.GetBytes(broken.Event.Data, "error.code").String()
	}
	return report
}

func goSDKRequest(prompt string) openai.ChatCompletionNewParams {
	return openai.ChatCompletionNewParams{
		Model:    scripted.Model,
		Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage(prompt)},
		Tools:    []openai.ChatCompletionToolUnionParam{openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{Name: "get_weather"})},
	}
}

func (s goSDK) unstreamed(request openai.ChatCompletionNewParams) (*openai.ChatCompletion, error) {
	return s.completions.New(s.Context(), request)
}

func (s goSDK) streamed(request openai.ChatCompletionNewParams) (*openai.ChatCompletion, error) {
	stream := s.completions.NewStreaming(s.Context(), request)
	defer stream.Close()
	var whole openai.ChatCompletionAccumulator
	for stream.Next() {
		if !whole.AddChunk(stream.Current()) {
			s.Errorf("the accumulator refused %s", stream.Current().RawJSON())
		}
	}
	return &whole.ChatCompletion, stream.Err()
}

// converse answers the calls of one round, if there are any, and returns the last text.
func (s goSDK) converse(ask func(openai.ChatCompletionNewParams) (*openai.ChatCompletion, error), prompt string) string {
	request := goSDKRequest(prompt)
	answer, err := ask(request)
	if err == nil && answer.Choices[0].FinishReason == "tool_calls" {
		message := answer.Choices[0].Message
		request.Messages = append(request.Messages, message.ToParam())
		for _, call := range message.ToolCalls {
			city := gjson.Get(call.Function.Arguments, "city").String()
			request.Messages = append(request.Messages, openai.ToolMessage("sunny in "+city, call.ID))
		}
		answer, err = ask(request)
	}
	if err != nil {
		s.Fatal(err)
	}
	return answer.Choices[0].Message.Content
}
