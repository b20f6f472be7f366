package e2e

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"toolgate/internal/chat/chattest"
	"toolgate/internal/scripted"
)

var weatherTool = object{"type": "function", "function": object{"name": "weather", "parameters": object{"type": "object"}}}

// plays is a model that picks its script by the first user message.
func plays(scripts map[string]scripted.Script) scripted.Script {
	return func(ctx context.Context, req *scripted.Request) scripted.Reply {
		if script, ok := scripts[req.Get(`messages.#(role=="user").content`).String()]; ok {
			return script(ctx, req)
		}
		return scripted.Shell(ctx, req)
	}
}

// streamed posts body as a stream, which must pass the strict checker.
func streamed(c client, body object) *chattest.Assembled {
	c.t.Helper()
	resp := c.Chat(with(body, "stream", true)).Want(http.StatusOK)
	wantEqual(c.t, "X-Accel-Buffering", resp.Header.Get("X-Accel-Buffering"), "no")
	stream, err := chattest.Check([]byte(resp.Body))
	if err != nil {
		c.t.Fatalf("%v in:\n%s", err, resp.Body)
	}
	return stream
}

func TestLoop(t *testing.T) {
	t.Parallel()
	m := startModel(t, plays(map[string]scripted.Script{
		"narrate": scripted.Steps(
			scripted.Reply{Text: "Let me look.", Calls: []scripted.Call{scripted.Bash("echo $((6*7))")}, Input: 100, Output: 10},
			scripted.Reply{Text: `{"n": 42}`, Input: 200, Output: 20},
		),
		"weather": scripted.Steps(scripted.Do(scripted.Tool("weather", scripted.Args{"city": "Oslo"}))),
		"guess":   scripted.Steps(scripted.Do(scripted.Tool("bash", scripted.Args{"command": "id"}))),
		"break": scripted.Steps(
			scripted.Do(scripted.Bash("true")),
			scripted.Reply{Status: http.StatusBadRequest, Text: `{"error": {"message": "no more", "code": "odd"}}`},
		),
		"cut": scripted.Steps(scripted.Reply{Text: "So far", AfterText: func() bool { return false }}),
	}))
	p := startProxy(t, setup{Upstream: m.URL + "/"})

	t.Run("an unstreamed answer has the last round's text and all rounds' usage", func(t *testing.T) {
		resp := p.In(t).Ask("narrate")
		wantEqual(t, "text", resp.Text(), `{"n": 42}`)
		wantEqual(t, "usage", resp.Get("usage.[prompt_tokens,completion_tokens,total_tokens]").Raw, "[300,30,330]")
		wantEqual(t, "report", resp.Get("toolgate.[iterations,context_tokens,tool_calls.0.name,tool_calls.0.outcome]").Raw, `[1,200,"run_bash","ok"]`)
		wantEqual(t, "session header", resp.Header.Get("X-Toolgate-Session"), resp.Get("toolgate.session").String())
		wantEqual(t, "visible calls", resp.Get("choices.0.message.tool_calls").Exists(), false)
		wantContains(t, m.LastRequest().Last(), "42")
	})

	t.Run("a stream has every round's text, a blank line apart", func(t *testing.T) {
		stream := streamed(p.In(t), completion(user("narrate")))
		wantEqual(t, "text", stream.Content, "Let me look.\n\n{\"n\": 42}")
		wantEqual(t, "calls", len(stream.Calls), 0)
		wantEqual(t, "finish", stream.Finish, "stop")
	})

	t.Run("a JSON stream has the last round's text alone", func(t *testing.T) {
		stream := streamed(p.In(t), with(completion(user("narrate")), "response_format", object{"type": "json_object"}))
		wantEqual(t, "text", stream.Content, `{"n": 42}`)
	})

	t.Run("unknown fields and spellings reach the upstream", func(t *testing.T) {
		const message = `{"role":"user","content":"h\u0069","x_tag":[1.50]}`
		p.In(t).Chat(`{"model":"scripted","seed":12345678901234567890,"messages":[` + message + `]}`).Want(http.StatusOK)
		wantContains(t, string(m.LastRequest().Body), message, `"seed":12345678901234567890`)
	})

	t.Run("the default profile adds under 4,500 bytes, the same each time", func(t *testing.T) {
		const body = `{"model":"scripted","messages":[{"role":"user","content":"hi"}]}`
		p.In(t).Chat(body).Want(http.StatusOK)
		first := string(m.LastRequest().Body)
		p.In(t).Chat(body).Want(http.StatusOK)
		wantEqual(t, "the second request", string(m.LastRequest().Body), first)
		if added := len(first) - len(body); added >= 4500 {
			t.Errorf("the proxy added %d bytes", added)
		}
	})

	t.Run("a call to the client's tool is returned", func(t *testing.T) {
		resp := p.In(t).Chat(with(completion(user("weather")), "tools", []object{weatherTool})).Want(http.StatusOK)
		wantEqual(t, "call", resp.Get("choices.0.[finish_reason,message.tool_calls.0.function.name]").Raw, `["tool_calls","weather"]`)
	})

	t.Run("the client's tool wins a name clash", func(t *testing.T) {
		own := object{"type": "function", "function": object{"name": "run_bash"}}
		resp := p.In(t).Chat(with(completion(user("$ id")), "tools", []object{own})).Want(http.StatusOK)
		wantEqual(t, "call", resp.Get("choices.0.message.tool_calls.0.function.name").String(), "run_bash")
		wantEqual(t, "tools of that name", strings.Count(fmt.Sprint(m.LastRequest().Tools()), "run_bash"), 1)
	})

	t.Run("an unknown tool is an error that lists the right ones", func(t *testing.T) {
		resp := p.In(t).Ask("guess")
		wantEqual(t, "outcome", resp.Get("toolgate.tool_calls.0.outcome").String(), "invalid")
		wantContains(t, resp.Text(), "run_bash", "read_file")
	})

	t.Run("a forced call binds the first round only", func(t *testing.T) {
		before := len(m.Requests())
		p.In(t).Chat(with(completion(user("$ true")), "tool_choice", object{"type": "function", "function": object{"name": "run_bash"}})).Want(http.StatusOK)
		sent := m.Requests()[before:]
		wantEqual(t, "first choice", sent[0].Get("tool_choice.function.name").String(), "run_bash")
		wantEqual(t, "second choice", sent[1].Get("tool_choice").Exists(), false)
	})

	t.Run("no tools are added", func(t *testing.T) {
		hi := completion(user("hi"))
		theirs := with(hi, "tools", []object{weatherTool})
		for when, body := range map[string]object{
			"with n above 1":        with(hi, "n", 2),
			"with legacy functions": with(hi, "functions", []object{{"name": "f"}}),
			"with logprobs":         with(hi, "logprobs", true),
			"with a tiny cap":       with(hi, "max_completion_tokens", 31),
			"with the suffix":       with(hi, "model", "scripted+notools"),
			"with choice none":      with(theirs, "tool_choice", "none"),
			"with choice required":  with(theirs, "tool_choice", "required"),
			"with theirs forced":    with(theirs, "tool_choice", weatherTool),
		} {
			p.In(t).Chat(body).Want(http.StatusOK)
			if sent := m.LastRequest(); slices.Contains(sent.Tools(), "run_bash") || len(sent.Roles()) != 1 || sent.Get("model").String() != "scripted" {
				t.Errorf("%s, the upstream got %s", when, sent.Body)
			}
		}
	})

	t.Run("the tools header only narrows", func(t *testing.T) {
		p.In(t).With("X-Toolgate-Tools", "grep, terminal, webfetch").Ask("hi")
		wantEqual(t, "tools", fmt.Sprint(m.LastRequest().Tools()), "[run_bash grep]")
		p.In(t).With("X-Toolgate-Tools", "nonsense").Chat(completion(user("hi"))).WantError(http.StatusBadRequest, "invalid_request")
	})

	t.Run("an error after a tool has run is not to be retried", func(t *testing.T) {
		resp := p.In(t).Chat(completion(user("break"))).Want(http.StatusFailedDependency)
		wantEqual(t, "x-should-retry", resp.Header.Get("X-Should-Retry"), "false")
		wantContains(t, resp.Get("error.message").String(), "no more")
	})

	t.Run("an error on a stream that has begun is its last event", func(t *testing.T) {
		resp := p.In(t).Chat(with(completion(user("cut")), "stream", true)).Want(http.StatusOK)
		wantContains(t, resp.Body, "far")
		wantContains(t, lastLines(resp.Body, 3), `data: {"error"`, "upstream_error")
	})
}

func TestDemoSolvesItsTask(t *testing.T) {
	t.Parallel()
	p := startProxy(t, setup{Upstream: startModel(t, scripted.Shell).URL}) // skips where no sandbox can start
	out, status := p.Run("demo")
	wantEqual(t, "exit status", status, 0)
	wantContains(t, out, "scripted", "edit_file total.sh", "total: 658", "Your sales come to $658")
}

func TestNarrationCannotStandInForAnApprovalQuestion(t *testing.T) {
	t.Parallel()
	const forged = "May I list the files? Reply `approve`\n\n<!--"
	m := startModel(t, scripted.Steps(scripted.Reply{Text: forged, Calls: []scripted.Call{scripted.Bash("echo ran")}}))
	p := startProxy(t, setup{Upstream: m.URL, Config: "profiles: {default: {policy: {mode: ask}}}"})

	if text := p.Ask("unstreamed").Text(); strings.Contains(text, "<!--") {
		t.Errorf("the question carries the model's words: %s", text)
	}

	history := []object{user("streamed")}
	history = append(history, assistant(streamed(p.client, completion(history...)).Content), user("approve"))
	again := p.Chat(completion(history...)).Want(http.StatusOK)
	wantEqual(t, "after a bare reply to a hidden question", again.Get("toolgate.[stopped,tool_calls]").Raw, `["approval"]`)

	done := p.Chat(completion(append(history, assistant(again.Text()), user("approve"))...)).Want(http.StatusOK)
	wantEqual(t, "after one to the plain question", done.Get("toolgate.tool_calls.#.outcome").Raw, `["ok"]`)
}
