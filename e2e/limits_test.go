package e2e

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"toolgate/internal/scripted"
)

// forever is a model that makes a call in every round that it may.
func forever(call func(round int) scripted.Call) scripted.Script {
	return func(_ context.Context, req *scripted.Request) scripted.Reply {
		reply := scripted.Do(call(req.Round()))
		if req.Get("tool_choice").String() == "none" {
			reply = scripted.Say("In sum: not done.")
		}
		reply.Input, reply.Output = 1000, 100
		return reply
	}
}

func TestLimitsEndWell(t *testing.T) {
	t.Parallel()
	var floods atomic.Int32 // a trimmed history no longer tells the round
	m := startModel(t, plays(map[string]scripted.Script{
		"shell": forever(func(n int) scripted.Call { return scripted.Bash(fmt.Sprint("echo ", n)) }),
		"code":  forever(func(n int) scripted.Call { return scripted.Tool("execute_code", scripted.Args{"code": fmt.Sprint(n)}) }),
		"stuck": forever(func(int) scripted.Call { return scripted.Bash("echo same") }),
		"flood": func(context.Context, *scripted.Request) scripted.Reply {
			if round := floods.Add(1); round <= 30 {
				return scripted.Do(scripted.Bash(fmt.Sprint("seq ", 300+round)))
			}
			return scripted.Say("done")
		},
		"stall": func(ctx context.Context, _ *scripted.Request) scripted.Reply {
			<-ctx.Done()
			return scripted.Reply{}
		},
	}))
	p := startProxy(t, setup{Upstream: m.URL, Config: `
models: [{name: scripted, input_usd_per_mtok: 1000, output_usd_per_mtok: 0}]
profiles: {default: {limits: {session_usd: 1000}}}
keys:
  - {name: plain, key: key-plain-0123456789}
  - {name: rounds, key: key-rounds-0123456789, limits: {iterations: 3}}
  - {name: calls, key: key-calls-0123456789, limits: {session_tool_calls: 2}}
  - {name: money, key: key-money-0123456789, limits: {session_usd: 2.5}}
  - {name: time, key: key-time-0123456789, limits: {request_timeout: 100ms}}
  - {name: window, key: key-window-0123456789, limits: {context_tokens: 8000}}
`})
	as := func(t *testing.T, key string) client { return p.In(t).As("key-" + key + "-0123456789") }
	wantStop := func(t *testing.T, resp response, reason string, iterations int64, words ...string) {
		t.Helper()
		wantEqual(t, "stopped", resp.Get("toolgate.stopped").String(), reason)
		wantEqual(t, "iterations", resp.Get("toolgate.iterations").Int(), iterations)
		wantEqual(t, "finish", resp.Get("choices.0.finish_reason").String(), "stop")
		wantEqual(t, "visible calls", resp.Get("choices.0.message.tool_calls").Exists(), false)
		wantContains(t, resp.Text(), words...)
	}

	t.Run("the iteration cap leaves one closing round", func(t *testing.T) {
		wantStop(t, as(t, "rounds").Ask("shell"), "iterations", 3, "In sum: not done.", "(iterations)", "`run_bash` 3 times")
		wantContains(t, m.LastRequest().Last(), "Answer now")
	})

	t.Run("rounds of code alone double the run", func(t *testing.T) {
		wantStop(t, as(t, "rounds").Ask("code"), "iterations", 6)
	})

	t.Run("with JSON asked for, the explanation is a refusal", func(t *testing.T) {
		resp := as(t, "rounds").Chat(with(completion(user("shell")), "response_format", object{"type": "json_object"})).Want(http.StatusOK)
		wantEqual(t, "content", resp.Text(), "")
		wantContains(t, resp.Get("choices.0.message.refusal").String(), "(iterations)")
	})

	for key, want := range map[string]struct {
		reason, setting string
		iterations      int64
	}{"calls": {"tool_calls", "session_tool_calls", 2}, "money": {"budget", "session_usd", 3}} {
		t.Run("past "+want.setting+" chat goes on without tools", func(t *testing.T) {
			first := as(t, key).Ask("shell")
			wantStop(t, first, want.reason, want.iterations, want.setting)

			next := as(t, key).Chat(completion(user("shell"), assistant(first.Text()), user("and?"))).Want(http.StatusOK)
			wantEqual(t, "tools offered", len(m.LastRequest().Tools()), 0)
			wantContains(t, next.Get("toolgate.notices").Raw, want.setting)
		})
	}

	t.Run("a model that repeats itself is warned and then stopped", func(t *testing.T) {
		wantStop(t, as(t, "plain").Ask("stuck"), "loop", 5, "repeating")
		if results := m.LastRequest().Results(); len(results[2]) <= len(results[1]) {
			t.Errorf("the third result has no warning: %q", results)
		}
	})

	t.Run("the request's time limit", func(t *testing.T) {
		wantStop(t, as(t, "time").Ask("stall"), "timeout", 0, "request_timeout")
	})

	t.Run("a long run is trimmed to its window in few steps", func(t *testing.T) {
		before := len(m.Requests())
		resp := as(t, "window").Ask("flood")
		wantContains(t, resp.Get("toolgate.notices").Raw, "Older tool results")
		sent, steps := m.Requests()[before:], 0
		for i, req := range sent[1:] {
			if len(req.Body)/4 > 8000 {
				t.Fatalf("round %d sent %d bytes", i, len(req.Body))
			}
			if !strings.HasPrefix(req.Get("messages").Raw, strings.TrimSuffix(sent[i].Get("messages").Raw, "]")) {
				steps++
			}
		}
		if steps == 0 || steps > len(sent)/2 {
			t.Errorf("the prefix changed in %d of %d rounds", steps, len(sent))
		}
	})

	t.Run("what cannot fit is refused", func(t *testing.T) {
		before := len(m.Requests())
		as(t, "window").Chat(completion(user(strings.Repeat("word ", 20000)))).WantError(http.StatusBadRequest, "context_length_exceeded")
		wantEqual(t, "upstream calls", len(m.Requests()), before)
	})
}
