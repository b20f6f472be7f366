package e2e

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"toolgate/internal/scripted"
)

// bothWays runs a test with a function that sends a body unstreamed, and with one that streams it.
func bothWays(c client, test func(respond func(object) response)) {
	for _, stream := range []bool{false, true} {
		test(func(body object) response {
			c.t.Helper()
			return c.Respond(with(body, "stream", stream))
		})
	}
}

// sentBack is the input of a client that sends everything again.
func sentBack(earlier []any, answer response, more ...any) []any {
	output, _ := answer.Final().Get("output").Value().([]any)
	return append(append(append([]any{}, earlier...), output...), more...)
}

// talkativeShell is scripted.Shell with reasoning, and with a word before each call.
func talkativeShell(ctx context.Context, req *scripted.Request) scripted.Reply {
	reply := scripted.Shell(ctx, req)
	if reply.Reasoning = "Hm."; len(reply.Calls) > 0 && strings.Contains(req.Prompt(), "#say") {
		reply.Text = "One moment."
	}
	return reply
}

func TestResponsesHideTheProxysCallsAndFindThemAgain(t *testing.T) {
	t.Parallel()
	onBothAPIs(t, talkativeShell, func(t *testing.T, m *model, upstreams string) {
		bothWays(inspect(t, startProxy(t, setup{Config: upstreams})), func(respond func(object) response) {
			for _, prompt := range []string{"$ echo kept > f; echo marker", "$ echo kept > f; echo marker #say"} {
				input := []any{user(prompt)}
				first := respond(with(asking(input), "store", false))
				wantContains(t, first.Said(), "marker")
				wantEqual(t, "the calls shown", strings.Contains(first.Kinds(), "call"), false)
				wantEqual(t, "the call reported", first.Final().Get("toolgate.tool_calls.#.name").Raw, `["run_bash"]`)

				second := respond(with(asking(sentBack(input, first, user("$ cat f"))), "store", false))
				wantContains(t, second.Said(), "kept")
				wantContains(t, m.LastRequest().Results()[0], "marker")
			}
		})
	})
}

func TestTheSameAPIOnBothSidesLosesNothing(t *testing.T) {
	t.Parallel()
	m := startResponsesModel(t, func(context.Context, *scripted.Request) scripted.Reply {
		return scripted.Reply{Reasoning: "Hm.", Text: "Looking.", Calls: []scripted.Call{{Name: "crm.query", Arguments: "SELECT 1"}}}
	})
	p := startProxy(t, setup{Config: fmt.Sprintf("upstreams: [{name: m, base_url: %s, api: responses}]\nprofiles: {default: {tools: []}}\n", m.URL) + annAndBob})
	const rest = `"instructions":"Be brief.","tools":[{"type":"namespace","name":"crm","description":"","tools":[{"type":"custom","name":"query"}]},{"type":"web_search"}],` +
		`"reasoning":{"effort":"low","context":"all_turns"},"prompt_cache_options":{"mode":"explicit"},"truncation":"auto"`
	input := []any{object{"role": "developer", "novel": 1, "content": []any{object{"type": "input_text", "text": "Rules.", "prompt_cache_breakpoint": object{"mode": "explicit"}}}}, user("Go.")}
	body := gjson.Parse("{" + rest + "}").Value().(object)
	body["model"] = scripted.Model

	bothWays(inspect(t, p).As(annKey).With("OpenAI-Beta", "novel=1"), func(respond func(object) response) {
		first := respond(with(body, "input", input))
		wantEqual(t, "the output", first.Kinds(), "reasoning message custom_tool_call")
		wantEqual(t, "what only the vendor knows", first.Final().Get(`[billing.payer,output.1.phase,output.2.namespace]`).Raw, `["developer","commentary","crm"]`)

		next := sentBack(input, first, object{"type": "custom_tool_call_output", "call_id": first.Final().Get("output.2.call_id").Str, "output": "1"})
		respond(with(body, "input", next))
		sent := gjson.ParseBytes(m.LastRequest().Wire)
		for name, want := range with(body, "input", next) {
			wantEqual(t, name, fmt.Sprint(sent.Get(name).Value()), fmt.Sprint(want))
		}
		wantEqual(t, "the beta header", m.LastRequest().Header.Get("OpenAI-Beta"), "novel=1")
	})
}

func TestResponsesOnAChatUpstream(t *testing.T) {
	t.Parallel()
	m := startModel(t, scripted.Steps(scripted.Do(scripted.Tool("crm__query", scripted.Args{"input": "SELECT 1"}), scripted.Tool("shell", scripted.Args{"commands": []string{"ls"}}))))
	via := inspect(t, startProxy(t, setup{Upstream: m.URL}))
	body := gjson.Parse(`{"model":"scripted","instructions":"Be brief.","max_output_tokens":99,"reasoning":{"effort":"low"},"prompt_cache_key":"k",
		"text":{"format":{"type":"json_schema","name":"n","schema":{"type":"object"},"strict":true}},
		"tools":[{"type":"namespace","name":"crm","description":"","tools":[{"type":"custom","name":"query"}]},{"type":"shell","environment":{"type":"local"}}]}`).Value().(object)
	input := []any{object{"role": "developer", "content": "Rules."}, user([]any{object{"type": "input_text", "text": "Go."}, object{"type": "input_image", "image_url": "data:image/png;base64,AA=="}})}

	bothWays(via, func(respond func(object) response) {
		first := respond(with(body, "input", input))
		wantEqual(t, "the calls", first.Final().Get(`[output.0.type,output.0.namespace,output.0.name,output.0.input,output.1.type,output.1.action.commands]`).Raw,
			`["custom_tool_call","crm","query","SELECT 1","shell_call",["ls"]]`)
		wantContains(t, first.Final().Get("toolgate.notices").Raw, "prompt_cache_key")
		wantEqual(t, "what the upstream got", m.LastRequest().Get(`[messages.0,messages.1.content.1.image_url.url,max_tokens,reasoning_effort,response_format.json_schema.name,tools.#.function.name]`).Raw,
			`[{"role":"system","content":"Be brief.\n\nRules."},"data:image/png;base64,AA==",99,"low","n",["crm__query","shell"]]`)

		ids := first.Final().Get("output.#.call_id").Array()
		respond(with(body, "input", sentBack(input, first,
			object{"type": "custom_tool_call_output", "call_id": ids[0].Str, "output": []any{object{"type": "input_text", "text": "one"}}},
			object{"type": "shell_call_output", "call_id": ids[1].Str, "output": []any{object{"stdout": "two"}}})))
		wantEqual(t, "the roles", strings.Join(m.LastRequest().Roles(), " "), "system user assistant tool tool")
		wantContains(t, strings.Join(m.LastRequest().Results(), " "), "one", "two")
	})
}

func TestStopsApprovalsAndErrorsTakeTheResponsesForms(t *testing.T) {
	t.Parallel()
	script := func(ctx context.Context, req *scripted.Request) scripted.Reply {
		switch req.Prompt() {
		case "forever":
			return scripted.Reply{Text: "More.", Calls: []scripted.Call{scripted.Bash(fmt.Sprint("echo ", req.Round()))}}
		case "break":
			return scripted.Reply{Text: "The answer is", AfterText: func() bool { return false }}
		}
		return talkativeShell(ctx, req)
	}
	onBothAPIs(t, script, func(t *testing.T, _ *model, upstreams string) {
		via := inspect(t, startProxy(t, setup{Config: upstreams + "profiles: {default: {limits: {iterations: 2}, policy: {approver: user, confirm_commands: [touch]}}}"}))
		bothWays(via, func(respond func(object) response) {
			stopped := respond(asking("forever"))
			wantEqual(t, "the stop", stopped.Final().Get("[status,incomplete_details.reason,toolgate.stopped]").Raw, `["incomplete","max_messages","iterations"]`)
			wantContains(t, stopped.Said(), "Stopped: ")
			wantEqual(t, "with max_tool_calls", respond(with(asking("forever"), "max_tool_calls", 1)).Final().Get("[status,toolgate.iterations]").Raw, `["completed",1]`)

			for approve, outcome := range map[bool]string{true: "ok", false: "denied"} {
				asked := respond(asking("$ touch f"))
				request := asked.Final().Get(`output.#(type=="mcp_approval_request")`)
				wantContains(t, request.Get("arguments").Str, "touch f")
				reply := object{"type": "mcp_approval_response", "approval_request_id": request.Get("id").Str, "approve": approve}
				done := respond(with(asking([]any{reply}), "previous_response_id", asked.ID()))
				wantEqual(t, "the outcome", done.Final().Get("toolgate.tool_calls.0.outcome").Str, outcome)
			}
		})
		broken := via.Respond(with(asking("break"), "stream", true))
		wantContains(t, broken.Body, "event: error\n", "event: response.failed\n")
		wantEqual(t, "the error", broken.Final().Get("[status,error.code,error.type]").Raw, `["failed","server_error","upstream_error"]`)
	})
}

func TestBadResponsesRequestsCostNothing(t *testing.T) {
	t.Parallel()
	m, vendor := startModel(t, scripted.Shell), startResponsesModel(t, scripted.Shell)
	p := startProxy(t, setup{Config: fmt.Sprintf(`
max_request_size: 64KiB
upstreams: [{name: vendor, base_url: %s, api: responses, models: [vendor]}, {name: m, base_url: %s}]
`, vendor.URL, m.URL) + keysFor("ann") + "  - {name: bob, key: " + bobKey + ", profile: research}\n"})
	ann := p.As(keyFor("ann"))

	const hi = `"model":"m","input":"hi"`
	item := func(json string) string {
		return `{"model":"vendor","input":[{"role":"user","content":"hi"},` + json + `]}`
	}
	for body, cause := range map[string]string{
		``:                            "",
		`{"model":"m",`:               "JSON",
		`[]`:                          "object",
		`{"input":"hi"}`:              "model",
		`{"model":7,"input":"hi"}`:    "model",
		`{"model":"m"}`:               "input",
		`{"model":"m","input":[]}`:    "input",
		`{"model":"m","input":7}`:     "input",
		`{"model":"m","input":[7]}`:   "input[0] must be an object",
		`{"stream":"y",` + hi + `}`:   "stream",
		`{"MODEL":"n",` + hi + `}`:    "odel",
		`{"Store":true,` + hi + `}`:   "lower case",
		`{"user":"a\nb",` + hi + `}`:  "end user",
		`{"messages":[],` + hi + `}`:  "use input",
		`{"max_tokens":9,` + hi + `}`: "max_output_tokens",
		`{` + hi + `,"x":` + strings.Repeat("[", 201) + strings.Repeat("]", 201) + `}`: "200",

		`{"max_output_tokens":-1,` + hi + `}`:                                            "above zero",
		`{"metadata":{"a":1},` + hi + `}`:                                                "metadata",
		`{"previous_response_id":"a","conversation":"b",` + hi + `}`:                     "not both",
		`{"tool_choice":"sometimes",` + hi + `}`:                                         "tool_choice",
		`{"service_tier":"unheard-of",` + hi + `}`:                                       "service_tier",
		`{"prompt":{"id":"pmpt_1"},` + hi + `}`:                                          "stored at the vendor",
		`{"tools":[{"type":"function","function":{"name":"f"}}],` + hi + `}`:             "tools[0].name",
		`{"tools":[{"type":"code_interpreter"}],` + hi + `}`:                             "tools[0].container",
		`{"tools":[{"type":"web_search"}],` + hi + `}`:                                   "web_search",
		`{"model":"vendor","input":"hi","tools":[{"type":"image_generation"}]}`:          "image_generation",
		item(`{"role":"robot","content":"hi"}`):                                          "input[1].role",
		item(`{"role":"user","content":[{"type":"input_text"}]}`):                        "input[1].content[0].text",
		item(`{"type":"function_call_output","output":"1"}`):                             "input[1].call_id",
		item(`{"type":"message","role":"user","content":"hi","TYPE":"item_reference"}`):  "twice",
		item(`{"role":"user","content":[{"type":"novel","of":{"file\u005fid":"f-1"}}]}`): "stored at the vendor",
	} {
		for _, route := range []string{"", "/input_tokens", "/compact"} {
			resp := ann.Post(responsesPath+route, body).WantError(http.StatusBadRequest, "invalid_request")
			wantContains(t, resp.Get("error.message").String(), cause)
		}
	}
	bob, code := p.As(bobKey), with(asking("hi"), "tools", []any{object{"type": "code_interpreter", "container": object{"type": "auto"}}})
	for _, background := range []bool{false, true} {
		wantContains(t, bob.Post(responsesPath, with(code, "background", background)).Want(http.StatusBadRequest).Body, "execute_code")
	}
	search := object{"model": "vendor", "input": "hi", "tools": []any{object{"type": "file_search", "vector_store_ids": []any{"vs_1"}}}}
	wantContains(t, bob.Post(responsesPath, search).Want(http.StatusBadRequest).Body, "file_search", "stored at the vendor")

	for _, path := range []string{responsesPath, responsesPath + "/input_tokens", responsesPath + "/compact", "/v1/conversations", "/v1/containers", "/v1/files"} {
		p.Post(path, `{}`).WantError(http.StatusUnauthorized, "invalid_api_key")
		ann.Post(path, `{"items":7`).WantError(http.StatusBadRequest, "invalid_request")
		ann.Do(http.MethodPut, path, `{}`).WantError(http.StatusMethodNotAllowed, "method_not_allowed")
		if path != "/v1/files" {
			ann.Post(path, strings.Repeat(" ", 65<<10)).WantError(http.StatusRequestEntityTooLarge, "request_too_large")
		}
	}
	ann.With("Connection", "Upgrade").With("Upgrade", "websocket").Get(responsesPath).Want(http.StatusUpgradeRequired)
	wantEqual(t, "upstream calls", len(m.Requests())+len(vendor.Requests()), 0)
}

func TestCountingAndCompactingAreMetered(t *testing.T) {
	t.Parallel()
	script := func(ctx context.Context, req *scripted.Request) scripted.Reply {
		if strings.Contains(req.Prompt(), "your summary") {
			return scripted.Say("I wrote f.")
		}
		return scripted.Shell(ctx, req)
	}
	onBothAPIs(t, script, func(t *testing.T, m *model, upstreams string) {
		ann := inspect(t, startProxy(t, setup{Config: upstreams + "keys: [{name: ann, key: " + annKey + ", budgets: [{requests: 7, per: total}]}]"})).As(annKey)
		counted := ann.Post(responsesPath+"/input_tokens", asking("Hello.")).Want(http.StatusOK).Get("input_tokens").Float()
		if used := ann.Respond(asking("Hello.")).Get("usage.input_tokens").Float(); counted < used*0.9 || counted > used*1.1 {
			t.Errorf("counted %v tokens, and used %v", counted, used)
		}

		first := ann.Respond(asking("$ echo kept > f"))
		compacted := ann.Post(responsesPath+"/compact", object{"model": scripted.Model, "previous_response_id": first.ID()}).Want(http.StatusOK)
		wantEqual(t, "the compacted items", compacted.Kinds(), "message compaction")
		wantContains(t, ann.Respond(asking(sentBack(nil, compacted, user("$ cat f")))).Said(), "kept")
		wantContains(t, string(m.LastRequest().Body), "I wrote f.")

		triggered := ann.Respond(with(asking([]any{user("Hello."), object{"type": "compaction_trigger"}}), "stream", true))
		wantEqual(t, "the answer to Codex's trigger", triggered.Kinds(), "compaction")

		wantEqual(t, "what follows it", ann.Respond(following(triggered, "The last.")).Said(), "The last.")
		for _, route := range []string{"/input_tokens", "/compact"} {
			ann.Post(responsesPath+route, asking("Hello.")).WantError(http.StatusPaymentRequired, "budget_exhausted")
		}
	})
}
