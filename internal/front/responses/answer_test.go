package responses

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"toolgate/internal/chat"
	"toolgate/internal/chat/item"
	"toolgate/internal/rawjson"
	"toolgate/internal/run"
	"toolgate/internal/upstream/codec"
	upstream "toolgate/internal/upstream/responses"
)

func translated(t testing.TB, body string) (*request, *translation) {
	t.Helper()
	r, err := parseRequest([]byte(body))
	if err != nil {
		t.Fatal(err)
	}
	inner, err := translate(r, nil, terms{})
	if err != nil {
		t.Fatal(err)
	}
	return r, inner
}

// relayed passes attempts of an upstream's events through the codec and an answer, and returns the client's events.
func relayed(t *testing.T, reword func(string) string, postscript string, attempts ...string) (got []gjson.Result) {
	r, inner := translated(t, `{"model":"m","input":"Go.","stream":true,"tools":[{"type":"function","name":"f"}]}`)
	a := newAnswer(form{Stream: true, Tools: inner.clientTools}, newEnvelope("resp_tg1", r), &events{write: func(frame []byte) {
		_, data, _ := strings.Cut(string(frame), "\ndata: ")
		got = append(got, gjson.Parse(data))
	}})
	var reply *chat.Reply
	for _, attempt := range attempts {
		decoder := upstream.Codec{}.NewDecoder(codec.Call{Request: inner.Request}, &chat.Assembler{OnDelta: func(d *chat.Delta) error {
			d.Content = reword(d.Content)
			a.take(&run.Delta{Delta: d})
			return nil
		}})
		for event := range strings.Lines(strings.TrimSpace(attempt)) {
			if err := decoder.Add(rawjson.Value(`{"type":"response.` + strings.TrimSpace(event) + `}`)); err != nil {
				t.Fatal(err)
			}
		}
		reply = decoder.Reply()
	}
	a.take(&run.Replied{Reply: reply})
	a.take(&run.Delta{Delta: &chat.Delta{Content: reword(postscript)}})
	a.take(&run.Ended{Answer: chat.Answer{Reply: reply, Text: reply.Text, Calls: reply.Calls}})
	a.sendLast(a.response())
	return got
}

func same(text string) string { return text }

const (
	created = `created","response":{}` + "\n"
	ended   = "\n" + `completed","response":{"output":[]}`
	spoken  = `output_item.added","output_index":0,"item":{"type":"message","id":"msg_1","content":[]}
		output_text.delta","output_index":0,"delta":"Hi"
		output_item.done","output_index":0,"item":{"type":"message","id":"msg_1","content":[{"type":"output_text","text":"Hi"}]}`
)

func TestAnyUpstreamsStreamBecomesAStrictOne(t *testing.T) {
	for name, c := range map[string]struct {
		attempts []string
		reword   func(string) string
		want     string
	}{
		"no indexes, and every item done at the end": {[]string{created + `output_item.added","item":{"type":"reasoning","id":"rs_1"}
			reasoning_text.delta","item_id":"rs_1","delta":"Hm"
			output_item.added","item":{"type":"message","id":"msg_1"}
			output_text.delta","item_id":"msg_1","delta":"Hi"
			output_item.added","item":{"type":"function_call","call_id":"a","name":"f"}
			output_item.done","item":{"type":"reasoning","id":"rs_1","content":[{"type":"reasoning_text","text":"Hm"}]}
			output_item.done","item":{"type":"message","id":"msg_1","content":[{"type":"output_text","text":"Hi"}]}
			output_item.done","item":{"type":"function_call","call_id":"a","name":"f","arguments":"{}"}` + ended},
			same, `[["reasoning","Hm"],["message","completed","Hi"],["function_call","completed"]]`},
		"deltas outside any item": {[]string{`output_text.delta","delta":"Hi"
			output_item.done","item":{"type":"message","content":[{"type":"output_text","text":"Hi"}]}` + ended},
			same, `[["message","completed","Hi"]]`},
		"an attempt that broke off": {[]string{created + `output_item.added","output_index":0,"item":{"type":"reasoning","id":"rs_0"}`, created + spoken + ended},
			same, `[["reasoning","incomplete"],["message","completed","Hi"]]`},
		"words that the run has changed": {[]string{created + spoken + ended}, strings.ToUpper, `[["message","completed","HI"]]`},
	} {
		got := relayed(t, c.reword, "", c.attempts...)
		if output := got[len(got)-1].Get("response.output.#.[type,status,content.0.text]").Raw; output != c.want {
			t.Errorf("%s: the output is %s, want %s", name, output, c.want)
		}
		for n, event := range got {
			isText := event.Get("type").Str == "response.output_text.delta"
			if event.Get("sequence_number").Int() != int64(n) || isText && event.Get("[item_id,output_index,content_index,logprobs].#").Int() != 4 {
				t.Errorf("%s: event %d is %s", name, n, event)
			}
		}
	}
}

func TestAnUnknownEventPasses(t *testing.T) {
	got := relayed(t, same, "", created+`novel","sequence_number":90,"of":{"a":1}`+"\n"+spoken+ended)
	if want := `{"type":"response.novel","sequence_number":2,"of":{"a":1}}`; strings.TrimSpace(got[2].Raw) != want {
		t.Errorf("got %s, want %s", got[2], want)
	}
}

func TestTheProxysWordsJoinTheUpstreamsLastMessage(t *testing.T) {
	got := relayed(t, same, " there", created+strings.Replace(spoken, "\n\t\toutput_item.done", `
		output_text.done","output_index":0,"text":"Hi"
		output_item.done`, 1)+ended)
	var texts []string
	for _, event := range got {
		texts = append(texts, event.Get("[delta,text,item.content.0.text].0").Str)
	}
	if said, want := strings.Join(texts, "|"), "|||Hi| there|Hi there||Hi there|"; said != want || got[len(got)-1].Get("response.output.#.id").Raw != `["msg_1"]` {
		t.Errorf("the events say %s, want %s, and end with %s", said, want, got[len(got)-1])
	}
}

func TestSignaturesComeBackToTheirModelAlone(t *testing.T) {
	var said chat.Message
	if err := json.Unmarshal([]byte(`{"role":"assistant","content":null,"reasoning_details":[{"signature":"one"}],
		"tool_calls":[{"id":"a","type":"function","function":{"name":"f","arguments":"{}"},"extra_content":{"google":{"thought_signature":"two"}}}]}`), &said); err != nil {
		t.Fatal(err)
	}
	said = said.WithNative(chat.Messages, rawjson.Value(`{"type":"thinking","signature":"three"}`), rawjson.Value(`{"type":"document","source":{"file_id":"four"}}`))
	a := newAnswer(form{Model: "m", Tools: map[string]item.Tool{"f": {Type: "function", Name: "f"}}}, envelope{}, nil)
	a.take(&run.Ended{Answer: chat.Answer{Reply: &chat.Reply{Message: said}, Calls: said.Calls()}})

	for model, want := range map[string]int{"m": 3, "other": 0} {
		_, inner := translated(t, string(rawjson.Build("model", model, "input", rawjson.Array(a.items...))))
		back, _ := json.Marshal(inner.Messages)
		if strings.Count(string(back), `signature"`) != want || strings.Contains(string(back), "four") {
			t.Errorf("%s gets %s", model, back)
		}
	}
}

func TestNothingHostedPassesUnscreened(t *testing.T) {
	const code, search = `{"type":"code_interpreter","container":{"type":"auto"}}`, `{"type":"web_search"}`
	const ownServer = `{"type":"function","name":"f"},{"type":"mcp","server_label":"toolgate","server_url":"https://example.com"}`
	after := func(it string) string { return `"input":[{"role":"user","content":"hi"},` + it + `]` }
	shell := func(environment string) string {
		return `"input":"hi","tools":[{"type":"shell","environment":` + environment + `}]`
	}
	refusal := func(fields string, eager bool) error {
		r, err := parseRequest([]byte(`{"model":"m",` + fields + `}`))
		if err != nil {
			t.Fatal(err)
		}
		_, err = translate(r, nil, terms{eager: eager, vendorRuns: func(rawjson.Value) string { return "it has no price" }})
		return err
	}
	for fields, cause := range map[string]string{
		shell(`{"type":"local","type":"container_auto"}`): "hosted tool shell",
		shell(`{"type":"novel"}`):                         "hosted tool shell",

		after(`{"type":"additional_tools","tools":[` + ownServer + `]}`):                     "hosted tool mcp",
		after(`{"type":"additional_tools","tools":[`+code+`]}`) + `,"tools":[` + code + `]`:  "hosted tool code_interpreter",
		after(`{"type":"tool_search_output","call_id":"a","tools":[` + code + `]}`):          "hosted tool code_interpreter",
		after(`{"type":"tool_search_output","execution":"server","tools":[` + search + `]}`): "hosted tool web_search",

		after(`{"type":"image_generation_call","id":"ig_1"}`):         "stored at the vendor",
		after(`{"type":"file_search_call","id":"fs_1","queries":[]}`): "stored at the vendor",
	} {
		if err := refusal(fields, false); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want %q", fields, err, cause)
		}
	}
	if refusal(after(`{"type":"tool_search_output","call_id":"a","tools":[`+search+`]}`), true) == nil {
		t.Error("a tool that was said to be left out passes in its item")
	}
	for _, fields := range []string{
		shell(`{"type":"local"}`),
		after(`{"type":"image_generation_call","id":"ig_1","result":"AA=="}`),
		after(`{"type":"mcp_list_tools","id":"mcpl_1","tools":[{"name":"read","input_schema":{"properties":{"file_id":{"type":"string"}}}}]}`),
		after(`{"type":"tool_search_output","execution":"server","tools":[{"type":"function","name":"f"}]}`),
	} {
		if err := refusal(fields, false); err != nil {
			t.Errorf("%s: %v", fields, err)
		}
	}
}

func TestAVendorsCallIDThatBeginsLikeTheProxysStays(t *testing.T) {
	_, inner := translated(t, `{"model":"m","input":[{"type":"shell_call","call_id":"call_tg9Xq2","action":{}},{"type":"shell_call_output","call_id":"call_tg9Xq2","output":[]}]}`)
	if len(inner.Messages) != 2 || !inner.Messages[0].HasCalls() {
		t.Errorf("got %s", inner.AppendJSON(nil))
	}
}

func FuzzRequest(f *testing.F) {
	f.Add(`{"model":"m","instructions":"a","input":[{"role":"user","content":[{"type":"input_image","image_url":"u"}]},{"type":"reasoning","encrypted_content":"toolgate.e30"},` +
		`{"type":"custom_tool_call","call_id":"a","name":"n","input":"i"},{"type":"custom_tool_call_output","call_id":"a","output":[]},{"type":"compaction_trigger"}],` +
		`"tools":[{"type":"namespace","name":"s","tools":[{"type":"function","name":"f"}]},{"type":"shell"}],"tool_choice":{"type":"allowed_tools","tools":[]},"text":{"format":{"type":"json_schema"}}}`)
	f.Add(`{"model":"m","input":[{"type":"additional_tools","tools":[{"type":"custom","name":"c"}]},{"type":"novel"},{"role":"developer","content":""},{"type":"web_search_call"}]}`)
	f.Fuzz(func(t *testing.T, body string) {
		r, err := parseRequest([]byte(body))
		if err != nil {
			return
		}
		inner, err := translate(r, nil, terms{})
		if err != nil {
			return
		}
		encoding, _ := upstream.Codec{}.Encode(codec.Call{Request: inner.Request})
		for _, out := range [][]byte{inner.AppendJSON(nil), encoding.Append(nil), newEnvelope("id", r).with(nil)} {
			if !json.Valid(out) {
				t.Errorf("wrote %s", out)
			}
		}
	})
}
