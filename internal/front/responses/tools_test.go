package responses

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
	"toolgate/internal/run"
	"toolgate/internal/upstream/codec"
	upstream "toolgate/internal/upstream/responses"
)

func TestAChatModelCallsTheAPIsOwnToolsAsFunctions(t *testing.T) {
	for tool, c := range map[string]struct{ member, arguments, result, read string }{
		"apply_patch": {"operation", `{"type":"delete_file","path":"a"}`, `"status":"failed","output":"no such file"`, "failed no such file"},
		"local_shell": {"action", `{"type":"exec","command":["ls"],"env":{}}`, `"output":"a b"`, "a b"},
		"shell":       {"action", `{"commands":["ls"]}`, `"output":[{"stdout":"a b"}]`, `[{"stdout":"a b"}]`},
	} {
		declared := `{"model":"m","tools":[{"type":"` + tool + `"}],"tool_choice":{"type":"` + tool + `"},"input":`
		_, first := translated(t, declared+`"Go."}`)
		sent := gjson.ParseBytes(first.AppendJSON(nil))
		if sent.Get("tools.0.function.name").Str != tool || !sent.Get("tools.0.function.parameters").IsObject() || first.ToolChoice.Name != tool {
			t.Errorf("%s: the model is sent %s", tool, sent)
		}

		a := newAnswer(form{Tools: first.clientTools}, envelope{}, nil)
		a.take(&run.Ended{Answer: chat.Answer{Calls: []chat.Call{{ID: "a", Name: tool, Arguments: c.arguments}}}})
		call := a.items[0]
		if call.Get("type").Text() != tool+"_call" || string(call.Get(c.member)) != c.arguments || call.Get("call_id").Text() != "a" {
			t.Errorf("%s: the client gets %s", tool, call)
		}

		_, next := translated(t, declared+`[`+string(call)+`,{"type":"`+tool+`_call_output","call_id":"a",`+c.result+`}]}`)
		back, result := next.Messages[0].Calls()[0], next.Messages[1]
		if back.Name != tool || back.Arguments != c.arguments || result.CallID() != "a" || result.Text() != c.read {
			t.Errorf("%s: the next request is %s", tool, next.AppendJSON(nil))
		}
	}
}

func TestTheComputerToolNeedsAnUpstreamOfThisAPI(t *testing.T) {
	const screenshot = `{"type":"computer_call_output","call_id":"a","output":{"type":"computer_screenshot","image_url":"data:,"}}`
	_, inner := translated(t, `{"model":"m","tools":[{"type":"computer"}],"input":[{"type":"computer_call","call_id":"a","action":{"type":"screenshot"}},`+screenshot+`]}`)
	if err := inner.Source.Unmet("m", chat.Completions); err == nil || !strings.Contains(err.Error(), "has no computer") {
		t.Errorf("for a chat upstream: %v", err)
	}
	if err := inner.Source.Unmet("m", chat.Responses); err != nil {
		t.Error(err)
	}
	if got, want := sentOn(t, inner).Get("[tools,input.1]").Raw, `[[{"type":"computer"}],`+screenshot+`]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAllowedToolsHidesTheOthersOnlyWhereItIsUnknown(t *testing.T) {
	const choice = `{"type":"allowed_tools","mode":"required","tools":[{"type":"function","name":"f"},{"type":"apply_patch"}]}`
	_, inner := translated(t, `{"model":"m","input":"Go.","tool_choice":`+choice+`,"tools":[{"type":"function","name":"f"},
		{"type":"function","name":"g"},{"type":"apply_patch"},{"type":"code_interpreter","container":{"type":"auto"}}]}`)
	if got, want := gjson.GetBytes(inner.AppendJSON(nil), "[tools.#.function.name,tool_choice]").Raw, `[["f","apply_patch"],"required"]`; got != want {
		t.Errorf("a chat upstream gets %s, want %s", got, want)
	}
	if got, want := sentOn(t, inner).Get("[tools.#,tool_choice]").Raw, `[3,`+choice+`]`; got != want {
		t.Errorf("one of this API gets %s, want %s", got, want)
	}
	if inner.hosted.any() || !inner.exclusive {
		t.Error("the proxy's tools are still on offer")
	}
}

// sentOn returns what an upstream of this API is sent.
func sentOn(t *testing.T, inner *translation) gjson.Result {
	t.Helper()
	encoding, err := upstream.Codec{}.Encode(codec.Call{Request: inner.Request})
	if err != nil {
		t.Fatal(err)
	}
	return gjson.ParseBytes(encoding.Append(nil))
}

func TestADeletionLeavesNoCallWithoutItsResult(t *testing.T) {
	kept := paired(splitEntries(rawjson.Value(`[{"type":"function_call_output","call_id":"a"},{"type":"function_call","call_id":"b"},
		{"type":"function_call","call_id":"c"},{"type":"function_call_output","call_id":"c"},{"type":"function_call","call_id":"waiting"}]`)))
	if got, want := gjson.GetBytes(joinEntries(kept), "#.call_id").Raw, `["c","c","waiting"]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
