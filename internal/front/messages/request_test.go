package messages

import (
	"encoding/json"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
	"toolgate/internal/run"
	"toolgate/internal/upstream/codec"
	upstream "toolgate/internal/upstream/messages"
)

func body(fields string) []byte { return []byte(`{"model":"m","max_tokens":50,` + fields + `}`) }

func mustParse(t *testing.T, fields string) *request {
	t.Helper()
	r, err := parse(body(fields), http.Header{}, false)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// toClaude returns what an upstream of the same API is sent.
func toClaude(t *testing.T, r *chat.Request) []byte {
	t.Helper()
	encoding, err := upstream.Codec{}.Encode(codec.Call{Request: r})
	if err != nil {
		t.Fatal(err)
	}
	return encoding.Append(nil)
}

func sameJSON(a, b []byte) bool {
	var first, second any
	return json.Unmarshal(a, &first) == nil && json.Unmarshal(b, &second) == nil && reflect.DeepEqual(first, second)
}

const (
	hi      = `{"role":"user","content":"hi"}`
	mark    = `"cache_control":{"type":"ephemeral"}`
	picture = `{"type":"image","source":{"type":"base64","media_type":"image/png","data":"iVBORw0K"}}`
	calling = `{"role":"assistant","content":[{"type":"thinking","thinking":"hm","signature":"s"},{"type":"text","text":"a"},{"type":"text","text":"b"},` +
		`{"type":"tool_use","id":"1","name":"f","input":{"n":1}},{"type":"tool_use","id":"2","name":"f","input":{}}]}`
	results = `{"role":"user","content":[{"type":"tool_result","tool_use_id":"1","content":"no","is_error":true},` +
		`{"type":"tool_result","tool_use_id":"2","content":[{"type":"text","text":"see"},` + picture + `],` + mark + `},{"type":"text","text":"go on"}]}`
)

// translations are requests, and what a chat upstream gets of each.
var translations = map[string]struct{ fields, path, want string }{
	"system text": {`"system":[{"type":"text","text":"x-anthropic-billing-header: 1"},{"type":"text","text":"a",` + mark + `},{"type":"text","text":"b"}],"messages":[` + hi + `]`,
		"messages.0", `{"role":"system","content":"a\n\nb"}`},
	"a system string": {`"system":"a","messages":[` + hi + `,` + hi + `]`, "messages.#.content", `["a","hi","hi"]`},
	"a reminder": {`"messages":[` + hi + `,{"role":"system","content":"mind","output_config":{"effort":"low"}},{"role":"system","content":[],"output_config":{}}]`,
		"messages", `[{"role":"user","content":"hi\n\n<system-reminder>\nmind\n</system-reminder>"}]`},
	"calls": {`"messages":[` + hi + `,` + calling + `,` + results + `]`, "messages.1",
		`{"role":"assistant","content":"ab","tool_calls":[{"id":"1","type":"function","function":{"name":"f","arguments":"{\"n\":1}"}},{"id":"2","type":"function","function":{"name":"f","arguments":"{}"}}]}`},
	"results": {`"messages":[` + hi + `,` + calling + `,` + results + `,{"role":"system","content":"mind"}]`, "[messages.2.content,messages.3.content.1.image_url.url,messages.4.role]",
		`["Error:\n\nno","data:image/png;base64,iVBORw0K","user"]`},
	"documents": {`"messages":[{"role":"user","content":[{"type":"document","title":"T","source":{"type":"text","media_type":"text/plain","data":"words"},"citations":{"enabled":true}},` +
		`{"type":"document","source":{"type":"base64","media_type":"application/pdf","data":"JVBERi0x"}}]}]`,
		"[messages.0.content.#.text,messages.0.content.2.file]", `[["T","words"],{"filename":"document.pdf","file_data":"data:application/pdf;base64,JVBERi0x"}]`},
	"tools": {`"tools":[{"name":"f","input_schema":{"type":"object"},"defer_loading":true,` + mark + `}],"tool_choice":{"type":"any","disable_parallel_tool_use":true},"messages":[` + hi +
		`,{"role":"system","content":[{"type":"tool_addition","tool":{"type":"tool_definition","definition":{"name":"g","input_schema":{"type":"object"}}}}]}]`,
		"[tools.#.function.name,tool_choice,parallel_tool_calls]", `[["f","g"],"required",false]`},
	"options": {`"stop_sequences":["x"],"top_k":3,"novelty":1,"metadata":{"user_id":"ann"},"thinking":{"type":"enabled","budget_tokens":5000},"stream":true,` +
		`"output_config":{"format":{"type":"json_schema","schema":{"type":"object"}}},"messages":[` + hi + `]`,
		"[stop,top_k,novelty,user,reasoning_effort,response_format.json_schema.schema]", `[["x"],"ann","medium",{"type":"object"}]`},
	"a session is no user": {`"metadata":{"user_id":"{\"session_id\":\"1\"}"},"messages":[` + hi + `]`, "[user]", `[]`},
	"unknown blocks":       {`"messages":[{"role":"user","content":[{"type":"hologram","depth":3}],"mood":1},{"role":"assistant","content":"So "}]`, "messages.#", "2"},
}

func TestARequestIsTranslatedForChatAndUnchangedForClaude(t *testing.T) {
	for name, c := range translations {
		r := mustParse(t, c.fields)
		if inner := r.AppendJSON(nil); !sameJSON([]byte(gjson.GetBytes(inner, c.path).Raw), []byte(c.want)) {
			t.Errorf("%s: %s is not %s in %s", name, c.path, c.want, inner)
		}
		if sent := toClaude(t, r.Request); !sameJSON(sent, body(c.fields)) {
			t.Errorf("%s: Claude is sent\n%s\nfor\n%s", name, sent, body(c.fields))
		}
	}
}

func TestWhatAnotherAPILacksIsNamed(t *testing.T) {
	source := mustParse(t, `"top_k":3,"mcp_servers":[{}],"tools":[{"type":"bash_20250124","name":"bash"}],"messages":[{"role":"user","content":[{"type":"hologram"}]}]`).Source
	if got := strings.Join(source.Needs, ", ") + "; " + strings.Join(source.Hints, ", "); got != "block of type hologram, tool of type bash_20250124, mcp_servers; top_k" {
		t.Error(got)
	}
}

func TestTheProxysOwnBlocksGoBackToChatAndNeverToClaude(t *testing.T) {
	var reply chat.Message
	if err := json.Unmarshal([]byte(`{"role":"assistant","reasoning_details":[{"signature":"r"}],"tool_calls":[{"id":"1","function":{"name":"f"},"extra_content":{"g":1}}]}`), &reply); err != nil {
		t.Fatal(err)
	}
	const call = `{"type":"tool_use","id":"1","name":"f","input":{}}`
	r := mustParse(t, `"messages":[`+hi+`,{"role":"assistant","content":[{"type":"thinking","thinking":"hm","signature":"toolgate"},`+
		`{"type":"server_tool_use","id":"srvtoolu_tg1"},{"type":"bash_code_execution_tool_result","tool_use_id":"srvtoolu_tg1"},`+string(newAnswer(&run.Ended{Answer: chat.Answer{Reply: &chat.Reply{Message: reply}, Calls: reply.Calls()}}).calls()[0])+`,`+call+`]}]`)

	if got := gjson.GetBytes(r.Messages[1].Raw, "[reasoning_content,reasoning_details,tool_calls.0.extra_content]").Raw; got != `["hm",[{"signature":"r"}],{"g":1}]` || r.Source.Hints != nil {
		t.Errorf("chat gets %s, with the hints %v", r.Messages[1].Raw, r.Source.Hints)
	}
	if got := gjson.GetBytes(toClaude(t, r.Request), "messages.1.content").Raw; got != "["+call+"]" {
		t.Errorf("Claude gets %s", got)
	}
}

func TestAnotherVendorsCallsAreMadeFitForClaude(t *testing.T) {
	r := mustParse(t, `"messages":[`+hi+`,{"role":"assistant","content":[{"type":"tool_use","id":"f.x:0","name":"f","input":{}}]},`+
		`{"role":"user","content":[{"type":"tool_result","tool_use_id":"f.x:0","content":"42"}]},{"role":"system","content":"mind"}]`)
	sent := gjson.ParseBytes(toClaude(t, r.Request))
	id, result := sent.Get("messages.1.content.0.id").Str, sent.Get("messages.2.content.0")
	if !strings.HasPrefix(id, "toolu_") || result.Get("tool_use_id").Str != id || !strings.HasPrefix(result.Get("content").Str, "42") {
		t.Errorf("Claude gets %s", sent)
	}
}

func TestBadRequestsNameTheirFault(t *testing.T) {
	user := func(content string) string {
		return `"messages":[` + hi + `,{"role":"user","content":` + content + `}]`
	}
	for fields, want := range map[string]string{
		`"messages":[]`:                "no messages",
		`"messages":[1]`:               "messages[0] must be an object",
		`"messages":[{"role":"user"}]`: "messages[0].content is required",
		`"messages":[{"role":"user","content":"a","Content":"b"}]`: "Content occurs twice",
		user(`7`):                        "messages[1] has content that is a number",
		user(`["a"]`):                    "only objects",
		user(`[{"text":"a"}]`):           "without a type",
		user(`[{"type":"text"}]`):        "without a string",
		user(`[{"type":"tool_result"}]`): "without a tool_use_id",
		user(`[{"type":"image","source":{},"source":{}}]`):                           `"source" occurs twice`,
		user(`[` + strings.Repeat(`{"type":"a"},`, maxBlocks) + `{"type":"a"}]`):     "more than 200000 blocks",
		`"messages":[{"role":"assistant","content":[{"type":"tool_use","id":"1"}]}]`: "tool_use without",
		user(`"a"`) + `,"system":7`:                                                  "system must be",
		user(`"a"`) + `,"tools":[{}]`:                                                "tools[0] must be",
		user(`"a"`) + `,"tool_choice":"auto"`:                                        "tool_choice must be an object",
		user(`"a"`) + `,"tool_choice":{"type":"tool"}`:                               "tool with a name",
	} {
		if _, err := parse(body(fields), nil, false); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.200s: got %v, want %q", fields, err, want)
		}
	}
}

func FuzzWhatIsTakenIsValidInBothForms(f *testing.F) {
	for _, c := range translations {
		f.Add(body(c.fields))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := parse(data, nil, false)
		if err != nil {
			return
		}
		for _, sent := range [][]byte{r.AppendJSON(nil), toClaude(t, r.Request)} {
			if _, err := rawjson.Parse(sent); err != nil && !strings.Contains(err.Error(), "deep") {
				t.Fatalf("%v: %s", err, sent)
			}
		}
	})
}
