package messages_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"toolgate/internal/chat"
	"toolgate/internal/config"
	"toolgate/internal/scripted"
	"toolgate/internal/upstream"
)

const (
	hi   = `"messages":[{"role":"user","content":"hi"}]`
	tool = `"tools":[{"type":"function","function":{"name":"f"}}]`
)

// claude is a router whose one upstream is at Anthropic's address, and is answered by a handler.
type claude struct {
	*testing.T
	router  *upstream.Router
	handler http.Handler
	header  http.Header
	sent    []gjson.Result
}

func newClaude(t *testing.T, handler http.Handler) *claude { return claudeWith(t, "auto", handler) }

func claudeWith(t *testing.T, api string, handler http.Handler) *claude {
	c := &claude{T: t, handler: handler}
	settings := config.Upstream{Name: "claude", API: api, BaseURL: "https://api.anthropic.com/v1", APIKey: "secret", Models: []string{"*"}}
	var err error
	if c.router, err = upstream.New([]config.Upstream{settings}, upstream.Options{Transport: c}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.router.Close)
	return c
}

func strict(t *testing.T, replies ...scripted.Reply) *claude {
	return newClaude(t, scripted.NewAnthropic(scripted.Steps(replies...)))
}

func (c *claude) RoundTrip(r *http.Request) (*http.Response, error) {
	body, _ := io.ReadAll(r.Body)
	r.Body.Close()
	c.header, c.sent = r.Header, append(c.sent, gjson.ParseBytes(body))
	inner, w := httptest.NewRequest(r.Method, r.URL.String(), strings.NewReader(string(body))), httptest.NewRecorder()
	inner.Header = r.Header
	c.handler.ServeHTTP(w, inner)
	return w.Result(), nil
}

func (c *claude) last() gjson.Result { return c.sent[len(c.sent)-1] }

func (c *claude) parse(model, fields string) *chat.Request {
	c.Helper()
	request, err := chat.Parse([]byte(`{"model":"` + model + `",` + fields + `}`))
	if err != nil {
		c.Fatal(err)
	}
	return request
}

func (c *claude) try(request *chat.Request) (upstream.Result, error) {
	return c.router.Complete(c.Context(), upstream.Call{Request: request, OwnTools: len(request.Tools), OnDelta: func(*chat.Delta) error { return nil }})
}

func (c *claude) ask(request *chat.Request) upstream.Result {
	c.Helper()
	result, err := c.try(request)
	if err != nil {
		c.Fatalf("%v\nsent %s", err, c.sent)
	}
	return result
}

func TestChatRequestsBecomeOnesThatAnthropicTakes(t *testing.T) {
	call := func(id string) string {
		return fmt.Sprintf(`{"role":"assistant","content":" ","tool_calls":[{"id":%q,"function":{"name":"f","arguments":"{\"a\":"}}]},{"role":"tool","tool_call_id":%[1]q,"content":""}`, id)
	}
	user := func(parts string) string { return `"messages":[{"role":"user","content":[` + parts + `]}]` }
	for name, c := range map[string]struct{ model, fields, path, want, notice string }{
		"a cap is always sent": {"m", hi, "max_tokens", "32000", ""},
		"system text": {"m", `"messages":[{"role":"developer","content":"a"},{"role":"system","content":"b"},{"role":"user","content":""},{"role":"system","content":"c"}]`,
			"[system.#.text,messages.0.content.#.text]", `[["a","b"],["(empty)","c"]]`, ""},
		"odd and repeated ids": {"m", tool + `,"messages":[{"role":"user","content":"hi"},` + call("f.x:0") + "," + call("a") + "," + call("a") + `]`,
			"messages.3.content", `[{"type":"tool_use","id":"a","name":"f","input":{}}]`, ""},
		"a prefill":    {"m", `"messages":[{"role":"user","content":"hi"},{"role":"assistant","content":"So: "}]`, "messages.1.content.0.text", "So:", ""},
		"a wrong type": {"m", user(`{"type":"image_url","image_url":{"url":"data:image/jpg;base64,iVBORw0K"}}`), "messages.0.content.0.source.media_type", "image/png", ""},
		"documents": {"m", user(`{"type":"file","file":{"filename":"a.pdf","file_data":"JVBERi0x"}},{"type":"file","file":{"file_data":"data:text/csv;base64,YSxi"}}`),
			"messages.0.content.#.source.data", `["JVBERi0x","a,b"]`, ""},
		"a picture in a result": {"m", tool + `,"messages":[{"role":"user","content":"hi"},{"role":"assistant","tool_calls":[{"id":"a","function":{"name":"f"}}]},` +
			`{"role":"tool","tool_call_id":"a","content":[{"type":"text","text":"see"},{"type":"image_url","image_url":{"url":"data:image/png;base64,iVBORw0K"}}]}]`,
			"messages.2.content.0.content.#.type", `["text","image"]`, ""},
		"the client's mark":                    {"m", user(`{"type":"text","text":"a","cache_control":{"type":"ephemeral","ttl":"1h"}}`), "messages.0.content.0.cache_control.ttl", "1h", ""},
		"hints":                                {"m", hi + `,"seed":1,"presence_penalty":0,"stop":"x","user":"ann@example.com"`, "stop_sequences", `["x"]`, "no seed,"},
		"sampling":                             {"m", hi + `,"temperature":0,"top_p":0.5`, "[temperature,top_p]", "[0]", "top_p"},
		"sampling is refused":                  {"claude-5-6", hi + `,"temperature":0.2`, "temperature", "", "temperature"},
		"effort":                               {"claude-5-6", hi + `,"reasoning_effort":"high"`, "[thinking.type,output_config.effort]", `["adaptive","high"]`, ""},
		"an older model":                       {"claude-4-5", hi + `,"reasoning_effort":"high","max_tokens":4000`, "thinking.budget_tokens", "3000", ""},
		"a forced call":                        {"m", hi + "," + tool + `,"reasoning_effort":"low","tool_choice":"required","parallel_tool_calls":false`, "tool_choice", `{"type":"any","disable_parallel_tool_use":true}`, "reasoning_effort"},
		"a budget without the turn's thinking": {"claude-4-5", tool + `,"reasoning_effort":"low","messages":[{"role":"user","content":"hi"},` + call("a") + `]`, "thinking", "", ""},
		"a schema": {"m", hi + `,"response_format":{"type":"json_schema","json_schema":{"schema":{"type":"object","properties":{"a":{"type":"string"}}}}}`,
			"output_config.format.schema.additionalProperties", "false", ""},
		"an open schema": {"m", hi + `,"response_format":{"type":"json_schema","json_schema":{"schema":{"type":"object"}}}`, `system.#(text%"*JSON schema*").type`, "text", "enforce"},
		"forcing is refused": {"claude-5-6", hi + "," + tool + `,"tool_choice":{"type":"function","function":{"name":"f"}}`,
			"[tool_choice.type,system.0.text]", `["auto","Begin your answer with a call to f."]`, "force a call"},
		"alternatives at the top": {"m", hi + `,"tools":[{"type":"function","function":{"name":"f","parameters":{"anyOf":[{"properties":{"a":{}}},{"properties":{"b":{}}}]}}}]`,
			"tools.0.input_schema.properties.@keys", `["a","b"]`, ""},
		"any object": {"m", hi + `,"response_format":{"type":"json_object"}`, `system.#(text%"*JSON*").type`, "text", ""},
	} {
		t.Run(name, func(t *testing.T) {
			model := strict(t, scripted.Say("ok"))
			notices := strings.Join(model.ask(model.parse(c.model, c.fields)).Notices, " ")
			if got := model.last().Get(c.path).String(); got != c.want || strings.Contains(model.last().Raw, "ann@") {
				t.Errorf("%s is %s, want %s in %s", c.path, got, c.want, model.last())
			}
			if !strings.Contains(notices, c.notice) || c.notice == "" && notices != "" {
				t.Errorf("notices are %q, want %q", notices, c.notice)
			}
			if model.header.Get("X-Api-Key") != "secret" || model.header.Get("Authorization") != "" {
				t.Errorf("the key is not in x-api-key alone: %v", model.header)
			}
		})
	}
}

func TestWhatCannotBeSaidIsRefusedByName(t *testing.T) {
	for want, fields := range map[string]string{
		"n above 1":   hi + `,"n":2`,
		"functions":   hi + `,"functions":[{"name":"f"}]`,
		"input_audio": `"messages":[{"role":"user","content":[{"type":"input_audio","input_audio":{"data":"AA=="}}]}]`,
		"type file":   `"messages":[{"role":"user","content":[{"type":"file","file":{"file_data":"//79"}}]}]`,
	} {
		model := claudeWith(t, "messages", http.NotFoundHandler())
		if _, err := model.try(model.parse("m", fields)); err == nil || !strings.Contains(err.Error(), want) || len(model.sent) > 0 {
			t.Errorf("got %v after %d calls, want a refusal of %s", err, len(model.sent), want)
		}
	}
}

func TestSignedThinkingIsReplayedAndSurvivesAChangedHistory(t *testing.T) {
	for _, stream := range []bool{false, true} {
		model := strict(t, scripted.Reply{Reasoning: "Let me see.", Text: "One moment.", Calls: []scripted.Call{scripted.Tool("f", scripted.Args{"a": "é\n"})}})
		request := model.parse("claude-4-5", fmt.Sprintf(`%s,%s,"reasoning_effort":"low","stream":%v`, hi, tool, stream))
		reply := model.ask(request).Reply
		if reply.Text != "One moment." || reply.Message.Field("reasoning_content").Text() != "Let me see." || reply.Calls[0].Arguments != `{"a":"é\n"}` {
			t.Fatalf("the reply is %s", reply.Message.Raw)
		}
		request.Messages = append(request.Messages, reply.Message, chat.ToolResult(reply.Calls[0].ID, "42"))
		model.sent = nil
		if model.ask(request); len(model.sent) != 1 || model.last().Get("[thinking.type,messages.1.content.#.type]").Raw != `["enabled",["thinking","text","tool_use"]]` {
			t.Errorf("replayed as %s", model.sent)
		}

		request.Messages[0] = chat.User("edited")
		if model.ask(request); model.last().Get("thinking.block_binding.prefix_mismatch_behavior").Str != "drop_block" {
			t.Errorf("after an edit, sent %s", model.last())
		}
		request.Messages[1] = reply.Message.WithNative(chat.Messages, []byte(`{"type":"thinking","thinking":"x","signature":"another vendor's"}`)).WithCalls(reply.Calls)
		if model.ask(request); strings.Contains(model.last().Raw, "thinking") {
			t.Errorf("after a foreign signature, sent %s", model.last())
		}
	}
}

func TestEachRoundReadsTheOneBeforeHoweverManyCallsItMade(t *testing.T) {
	calls := make([]scripted.Call, 15)
	for i := range calls {
		calls[i] = scripted.Tool("f", scripted.Args{"n": i})
	}
	model := newClaude(t, scripted.NewAnthropic(func(context.Context, *scripted.Request) scripted.Reply { return scripted.Do(calls...) }))
	request := model.parse("m", tool+`,"stream":true,"messages":[{"role":"user","content":"`+strings.Repeat("word ", 2000)+`"}]`)
	var before int64
	for round := range 4 {
		reply := model.ask(request).Reply
		if u := reply.Usage; u.CachedInput != before || u.CacheWrite != u.Input-before || u.Estimated {
			t.Fatalf("round %d used %+v after a prompt of %d", round, u, before)
		}
		before, request.Messages = reply.Usage.Input, append(request.Messages, reply.Message)
		for _, call := range reply.Calls {
			request.Messages = append(request.Messages, chat.ToolResult(call.ID, "ok"))
		}
	}
}

func canned(t *testing.T, events ...string) *claude {
	return newClaude(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Should-Retry", "false")
		for _, event := range events {
			fmt.Fprintf(w, "data: %s\n\n", event)
		}
	}))
}

func TestACallThatWasCutOrRefusedCannotRun(t *testing.T) {
	for reason, want := range map[string]string{"tool_use": `[{"a":1}]`, "max_tokens": `[{"a":1]`, "refusal": "[]", "schema_enforcement_failed": "[]"} {
		model := canned(t, `{"type":"message","content":[{"type":"tool_use","id":"a","name":"f","input":{"a":1}}],"stop_reason":"`+reason+`"}`)
		var arguments []string
		for _, call := range model.ask(model.parse("m", hi+","+tool)).Reply.Calls {
			arguments = append(arguments, call.Arguments)
		}
		if got := fmt.Sprint(arguments); got != want {
			t.Errorf("after %s the calls are %s, want %s", reason, got, want)
		}
	}
}

func TestAnErrorInsideAStreamIsChargedWhatWasCounted(t *testing.T) {
	model := canned(t, `{"type":"message_start","message":{"usage":{"input_tokens":10,"cache_read_input_tokens":90}}}`,
		`{"type":"content_block_start","index":0,"content_block":{"type":"text","text":"So"}}`,
		`{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`)
	result, err := model.try(model.parse("m", hi+`,"stream":true`))
	if err == nil || !strings.Contains(err.Error(), "Overloaded") || result.Usage.Input != 100 || result.Usage.CachedInput != 90 {
		t.Errorf("got %v, with %+v", err, result.Usage)
	}
}

func TestTheVendorsOwnFurtherCallsAreCounted(t *testing.T) {
	model := canned(t, `{"type":"message","content":[],"usage":{"input_tokens":20,"output_tokens":1,"iterations":[`+
		`{"type":"compaction","input_tokens":1000,"output_tokens":30},{"type":"message","input_tokens":20,"output_tokens":1}]}}`)
	if usage := model.ask(model.parse("m", hi)).Usage; usage.Input != 1020 || usage.Output != 31 {
		t.Errorf("used %+v", usage)
	}
}

func TestClaudeBehindAGatewayGetsMarksOnTheChatProtocol(t *testing.T) {
	c := &claude{T: t, handler: scripted.Steps()}
	var err error
	if c.router, err = upstream.New([]config.Upstream{{Name: "or", BaseURL: "https://openrouter.ai/api/v1", Models: []string{"*"}}}, upstream.Options{Transport: c}); err != nil {
		t.Fatal(err)
	}
	defer c.router.Close()
	for model, want := range map[string]string{"anthropic/claude-sonnet-4.6": `[["ephemeral"],["ephemeral"],[],["ephemeral"]]`, "openai/gpt-5": "[[],[],[],[]]"} {
		c.ask(c.parse(model, `"messages":[{"role":"system","content":"a"},{"role":"user","content":"b"},{"role":"assistant","content":"c"},{"role":"user","content":"d"}]`))
		var marks []string
		for _, m := range c.last().Get("messages").Array() {
			marks = append(marks, "["+m.Get("content.0.cache_control.type").Raw+"]")
		}
		if got := "[" + strings.Join(marks, ",") + "]"; got != want {
			t.Errorf("%s has the marks %s, want %s", model, got, want)
		}
	}
}
