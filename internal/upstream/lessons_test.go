package upstream

import (
	"strings"
	"testing"

	"toolgate/internal/chat"
	"toolgate/internal/config"
	"toolgate/internal/rawjson"
)

func TestALessonHoldsOnlyForRequestsLikeItsOwn(t *testing.T) {
	for name, change := range map[string]func(*Call){
		"a provider":  func(c *Call) { c.Request.Set("provider", []byte(`{"only":["x"]}`)) },
		"an effort":   func(c *Call) { c.Request.Set("reasoning_effort", []byte(`"high"`)) },
		"a choice":    func(c *Call) { c.Request.Set("tool_choice", []byte(`{"type":"allowed_tools"}`)) },
		"a large cap": func(c *Call) { c.Request.Set("max_tokens", []byte(`900000`)) },
		"a key":       func(c *Call) { c.KeyName = "other" },
		"an account":  func(c *Call) { c.CallerToken = "token" },
		"a client's tool": func(c *Call) {
			c.Request.Tools = append([]chat.Tool{{Name: "odd", Raw: []byte(`{"type":"odd"}`)}}, c.Request.Tools...)
		},
		"a header": func(c *Call) {
			c.Request.Source = &chat.Source{API: chat.Messages, Header: map[string][]string{"Anthropic-Beta": {"x"}}}
		},
	} {
		n := &network{replies: map[string][]answer{"a": {refusal("No endpoints found that support tool use."), {body: fine}}}}
		r := newRouter(t, n, server("a"))
		for i, changed := range []bool{true, false, true} {
			call := ask(t, oneTool+`,"user":"`+strings.Repeat("u", i)+`"`)
			if changed {
				change(&call)
			}
			_, err := r.Complete(t.Context(), call)
			if offered := strings.Contains(string(n.last().body.Get("tools")), `"f"`); err != nil || offered == changed || len(n.seen) != i+2 {
				t.Errorf("%s, request %d: after %d calls, sent %s: %v", name, i, len(n.seen), n.last().body, err)
			}
		}
	}
}

func TestOneProvidersWindowIsNotEveryones(t *testing.T) {
	r := newRouter(t, &network{replies: map[string][]answer{"a": {refusal("maximum context length is 4096")}}}, server("a"))
	_, _ = r.Complete(t.Context(), ask(t, `,"provider":{"only":["small"]}`))
	if got := r.Window(t.Context(), "a", "m"); got != 0 {
		t.Errorf("everyone's window is %d", got)
	}
	_, _ = r.Complete(t.Context(), ask(t, `,"temperature":0`))
	if got := r.Window(t.Context(), "a", "m"); got != 4096 {
		t.Errorf("after an ordinary request, the window is %d", got)
	}
}

func TestASchemaIsChangedNoMoreThanItMustBe(t *testing.T) {
	const schema = `{"properties":{"pattern":{"pattern":"^(?!x)"},"b":{"pattern":"b+","format":"uri","default":{"format":1}}}}`
	n := &network{replies: map[string][]answer{"a": {
		refusal("Invalid JSON schema: regex lookaround is not supported."),
		refusal("Invalid schema for function 'f': 'uri' is not a valid format."),
		refusal("JSON schema conversion failed: Pattern must start with '^'"),
		{body: fine},
	}}}
	if _, err := newRouter(t, n, server("a")).Complete(t.Context(), ask(t, `,"tools":[{"function":{"name":"f","parameters":`+schema+`}}]`)); err != nil {
		t.Fatal(err)
	}
	for i, want := range []string{
		schema,
		`{"properties":{"pattern":{},"b":{"pattern":"b+","format":"uri","default":{"format":1}}}}`,
		`{"properties":{"pattern":{},"b":{"pattern":"b+","default":{"format":1}}}}`,
		`{"properties":{"pattern":{},"b":{"default":{"format":1}}}}`,
	} {
		if got := n.seen[i].body.Get("tools").First().Get("function", "parameters"); string(got) != want {
			t.Errorf("call %d has %s", i, got)
		}
	}
}

func TestAPlainSchemaKeepsTheFieldsOfEveryAlternative(t *testing.T) {
	tool := simplifyTool(chat.Tool{Raw: []byte(`{"function":{"parameters":{"oneOf":[
		{"type":"object","properties":{"kind":{"const":"a"},"x":{"type":"number"}},"required":["x"]},
		{"type":"object","properties":{"kind":{"const":"b"},"y":{"type":"string"}},"required":["y"]}]}}}`)})
	const want = `{"type":"object","properties":{"kind":{"type":"string","enum":["a","b"]},"x":{"type":"number"},"y":{"type":"string"}}}`
	if got := rawjson.Value(tool.Raw).Get("function", "parameters"); string(got) != want {
		t.Errorf("got %s", got)
	}
}

func TestPicturesInResults(t *testing.T) {
	picture := func(id string) chat.Message {
		return chat.NewMessage("tool", []byte(`[{"type":"text","text":"a.png"},{"type":"image_url","image_url":{"url":"data:image/png;base64,AAAA"}}]`),
			rawjson.Member{Name: "tool_call_id", Value: rawjson.Quote(id)})
	}
	call := ask(t, oneTool)
	call.Request.Messages = append(call.Request.Messages, chat.Assistant("").WithCalls([]chat.Call{{ID: "1", Name: "f"}, {ID: "2", Name: "f"}}), picture("1"), picture("2"))
	n := &network{replies: map[string][]answer{"a": {refusal("this model does not support image input"), {body: fine}}}}
	result, err := newRouter(t, n, server("a")).Complete(t.Context(), call)
	if err != nil || len(result.Notices) != 1 {
		t.Fatal(result, err)
	}
	seeing, _ := chat.Parse(n.seen[0].body)
	if m := seeing.Messages; len(m) != 5 || m[2].Parts() != nil || m[3].Parts() != nil || m[4].Role != "user" || strings.Count(string(m[4].Raw), "AAAA") != 2 {
		t.Errorf("a model that may see got %s", n.seen[0].body)
	}
	blind := n.last().body
	if strings.Contains(string(blind), "AAAA") || strings.Count(string(blind), `a.png\n[Not shown`) != 2 {
		t.Errorf("a blind model got %s", blind)
	}

	r, _ := New([]config.Upstream{server("a")}, Options{Transport: n, SeesImages: func(_, _ string) *bool { return new(false) }})
	if _, err := r.Complete(t.Context(), call); err != nil || string(n.last().body) != string(blind) || len(n.seen) != 3 {
		t.Errorf("a model known to be blind got %s: %v", n.last().body, err)
	}
}

func TestEveryPageOfModelsIsListed(t *testing.T) {
	n := &network{replies: map[string][]answer{"a": {
		{body: `{"data":[{"id":"one"}],"has_more":true,"last_id":"one"}`}, {body: `{"data":[{"id":"two"}],"has_more":true}`},
	}}}
	models, err := newRouter(t, n, server("a")).Models(t.Context(), "")
	if err != nil || len(models) != 2 || n.seen[1].URL.RawQuery != "after_id=one" || len(n.seen) != 3 {
		t.Errorf("%s after %d calls: %v", models, len(n.seen), err)
	}
}

func TestAcrossProtocolsHintsAreDroppedAndNeedsRefused(t *testing.T) {
	n := &network{replies: map[string][]answer{"a": {{body: fine}}}}
	r, call := newRouter(t, n, server("a")), ask(t, "")
	call.Request.Source = &chat.Source{API: chat.Messages, Hints: []string{"top_k"}, Header: map[string][]string{"Anthropic-Beta": {"x"}}}
	call.Request.Messages[0] = call.Request.Messages[0].WithNative(chat.Messages, []byte(`{"type":"native"}`))
	result, err := r.Complete(t.Context(), call)
	if sent := n.last(); err != nil || !strings.Contains(result.Notices[0], "top_k") || sent.Header["Anthropic-Beta"] != nil || strings.Contains(string(sent.body), "native") {
		t.Errorf("%v, %v; sent %s", result.Notices, err, sent.body)
	}
	call.Request.Source.Need("mcp_servers")
	_, err = r.Complete(t.Context(), call)
	if told := wantError(t, err, 400, "invalid_request"); !strings.Contains(told, "mcp_servers") || len(n.seen) != 1 {
		t.Error(told)
	}
}

func TestAPhraseInALongPromptDoesNotSpoilALesson(t *testing.T) {
	n := &network{replies: map[string][]answer{"a": {refusal("max_tokens is too large: this model supports at most 4096 tokens."), {body: fine}}}}
	r, call := newRouter(t, n, server("a")), ask(t, "")
	call.Request.Messages, call.Meter = []chat.Message{chat.User("Write at most ten lines, unless the file is too large for that.")}, &meter{limit: 9000}
	for range 2 {
		if _, err := r.Complete(t.Context(), call); err != nil {
			t.Fatal(err)
		}
	}
	if len(n.seen) != 3 || n.last().body.Get("max_tokens").Int() != 4096 {
		t.Errorf("after %d calls, sent %s", len(n.seen), n.last().body)
	}
}
