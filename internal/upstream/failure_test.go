package upstream

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
)

func TestTheMessageIsFoundInEveryShapeOfError(t *testing.T) {
	for body, want := range map[string]string{
		`{"error":{"message":"No."}}`:                   "No.",
		`[{"error":{"code":400,"message":"No."}}]`:      "No.",
		`{"error":"No."}`:                               "No.",
		`{"object":"error","message":"No.","code":400}`: "No.",
		`{"detail":"No."}`:                              "No.",
		`{"errors":[{"message":"No."}]}`:                "No.",
		`{"error":{"message":"{\"message\":\"No.\"}"}}`: "No.",
		"No.\n": "No.",
		`<html><style>p{}</style><h1>No&#46;</h1></html>`: "No.",
		``: "Bad Request",
		`{"error":{"message":"Provider returned error","metadata":{"raw":"{\"error\":{\"message\":\"No.\"}}"}}}`: "No.",
		`{"message":{"detail":[{"type":"missing","loc":["body",0],"msg":"No.","input":"secret"}]}}`:              "body.0: No. (missing)",
		strings.Repeat("x", 9000): strings.Repeat("x", maxMessageSize) + "…",
	} {
		if got := (&endpoint{}).readFailure(400, nil, []byte(body)).forClient().Message; got != want {
			t.Errorf("%.80s gave %.80q", body, got)
		}
	}
}

func refusal(message string) answer {
	return answer{status: 400, body: string(rawjson.Build("error", rawjson.Build("message", message)))}
}

func TestOverflowsAreReadInEveryWording(t *testing.T) {
	for message, want := range map[string]string{
		"This model's maximum context length is 8192 tokens. However, your messages resulted in 9000 tokens.":                            "8192 9000",
		"This model's maximum context length is 4096 tokens. However, you requested 5000 tokens (1000 in the messages, 4000 in the co":   "4096 1000",
		"This endpoint's maximum context length is 4096 tokens. However, you requested about 5000 (800 of text input, 200 of tool input": "4096 1000",
		"Input tokens exceed the configured limit of 272,000 tokens. Your messages resulted in 300000 tokens.":                           "272000 300000",
		"prompt is too long: 210000 tokens > 200000 maximum":                                                                             "200000 210000",
		"input length and `max_tokens` exceed context limit: 188000 + 21000 > 200000":                                                    "200000 188000",
		"The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).":                                        "1048576 1200000",
		"Prompt contains 40000 tokens, too large for model with 32768 maximum context length":                                            "32768 0",
		"request (3000 tokens) exceeds the available context size (2048 tokens), try increasing it":                                      "2048 3000",
		"Input is too long for requested model.":                                                                                         "0 0",
	} {
		full := readOverflow((&endpoint{}).readFailure(400, nil, []byte(refusal(message).body)))
		if full == nil || fmt.Sprint(full.Limit, full.Prompt) != want {
			t.Errorf("%s: %+v", message, full)
		}
	}
}

const oneTool = `,"tools":[{"type":"function","function":{"name":"f"}}]`

func TestALessonIsKeptOnlyIfItHelpedAndOnlyForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		no := refusal("m does not support tools")
		n := &network{replies: map[string][]answer{"a": {no, no, no, {body: fine}}}}
		r := newRouter(t, n, server("a"))
		for _, model := range []string{"m", "m", "m", "other", "later"} {
			call := ask(t, oneTool)
			if call.Request.Model = model; model == "later" {
				call.Request.Model = "m"
				time.Sleep(lessonLife)
			}
			_, _ = r.Complete(t.Context(), call)
		}
		var offered []bool
		for _, seen := range n.seen {
			offered = append(offered, seen.body.Get("tools") != nil)
		}
		if got := fmt.Sprint(offered); got != "[true false true false false true true]" {
			t.Error(got)
		}
	})
}

func TestAClientCannotTeachOthersThroughAnEchoedValue(t *testing.T) {
	for _, words := range []string{"Does not support tools", "maximum context length is 300", "context_length_exceeded, context size is 300"} {
		n := &network{replies: map[string][]answer{"a": {refusal("Invalid value: " + words), {body: fine}}}}
		r := newRouter(t, n, server("a"))
		_, _ = r.Complete(t.Context(), ask(t, oneTool+`,"parallel_tool_calls":"`+strings.ReplaceAll(words, "o", `\u006f`)+`"`))
		if len(r.memory.topics) > 0 {
			t.Errorf("%q taught %+v", words, r.memory.topics)
		}
	}
}

func TestAWindowIsLearnedAndForgottenOnceOutgrown(t *testing.T) {
	n := &network{replies: map[string][]answer{"a": {refusal("maximum context length is 4096"), {body: fine}, {body: strings.Replace(fine, ":5,", ":5000,", 1)}}}}
	r := newRouter(t, n, server("a"))
	for _, want := range []int{4096, 4096, 0} {
		_, _ = r.Complete(t.Context(), ask(t, ""))
		if got := r.Window(t.Context(), "a", "m"); got != want {
			t.Errorf("the window is %d, want %d", got, want)
		}
	}
}

func TestMemoryIsBounded(t *testing.T) {
	m := newMemory()
	for i := range maxTopics + 10 {
		m.update(topic{"a", fmt.Sprint(i), 0}, func(k *knowledge) { k.window = i })
	}
	if len(m.topics) != maxTopics || m.recall(topic{"a", fmt.Sprint(maxTopics + 9), 0}).window == 0 {
		t.Errorf("%d topics", len(m.topics))
	}
}

func TestTheProxysToolsAreMappedAndShedButNotTheClients(t *testing.T) {
	own := []string{"db.find", "db/find", strings.Repeat("long", 20), "shed", "forced.one"}
	call := ask(t, `,"tool_choice":{"type":"function","function":{"name":"forced.one"}}`)
	for _, name := range append(strings.Fields(strings.Repeat("client.tool ", maxTools-4)), own...) {
		call.Request.Tools = append(call.Request.Tools, chat.Tool{Name: name, Raw: rawjson.Build("function", rawjson.Build("name", name))})
	}
	call.OwnTools = len(own)
	call.Request.Messages = append(call.Request.Messages, chat.Assistant("").WithCalls([]chat.Call{{ID: "a", Name: "db.find"}}))
	n := &network{replies: map[string][]answer{"a": {{body: `{"choices":[{"message":{"tool_calls":[{"function":{"name":"` + safeName("db/find") + `"}}]}}]}`}}}}
	result, err := newRouter(t, n, server("a")).Complete(t.Context(), call)
	if err != nil || result.Reply.Calls[0].Name != "db/find" || result.Reply.Message.Calls()[0].Name != "db/find" || len(result.Notices) != 1 {
		t.Fatal(result, err)
	}
	sent, _ := chat.Parse(n.last().body)
	names := map[string]bool{}
	for _, tool := range sent.Tools {
		names[tool.Name] = validName(tool.Name) || tool.Name == "client.tool"
	}
	if len(sent.Tools) != maxTools || len(names) != 5 || strings.Contains(fmt.Sprint(names), "false") ||
		!names["client.tool"] || !names[sent.ToolChoice.Name] || !names[sent.Messages[1].Calls()[0].Name] {
		t.Errorf("%d tools: %v", len(sent.Tools), names)
	}
}

func TestSchemasAreSimplified(t *testing.T) {
	simplified := func(schema string) string {
		return string(rawjson.Value(simplifyTool(chat.Tool{Raw: []byte(`{"function":{"parameters":` + schema + `}}`)}).Raw).Get("function", "parameters"))
	}
	got := simplified(`{"$schema":"x","type":"object","additionalProperties":false,"$defs":{"id":{"type":["null","integer"]}},"properties":{
		"const":{"const":"a"},"b":{"$ref":"#/$defs/id","description":"d"},"c":{"anyOf":[{"type":"null"},{"type":"array"}]}}}`)
	const want = `{"type":"object","properties":{"const":{"type":"string","enum":["a"]},"b":{"type":"integer","description":"d"},"c":{"type":"array","items":{"type":"string"}}}}`
	if got != want {
		t.Errorf("got %s", got)
	}
	if circular := simplified(`{"properties":{"a":{"$ref":"#"},"b":{"$ref":"#"},"c":{"$ref":"#"},"d":{"$ref":"#"}}}`); len(circular) > 64<<10 {
		t.Errorf("a circular schema grew to %d bytes", len(circular))
	}
}
