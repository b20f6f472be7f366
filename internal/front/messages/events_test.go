package messages

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
	"toolgate/internal/run"
)

// outline gives each event as its name, and its index and words if it has any.
func outline(t *testing.T, stream []byte) string {
	var events []string
	for event := range strings.SplitSeq(strings.TrimSuffix(string(stream), "\n\n"), "\n\n") {
		name, data, _ := strings.Cut(strings.TrimPrefix(event, "event: "), "\ndata: ")
		if !gjson.Valid(data) || strings.ContainsAny(data, "\r\n") || gjson.Get(data, "type").Str != name {
			t.Errorf("a malformed event: %q", event)
		}
		line := strings.TrimPrefix(name, "content_block_")
		for _, field := range gjson.Get(data, "[index,message.id,content_block.type,delta.text,delta.thinking,delta.signature,delta.partial_json,delta.stop_reason,novelty]").Array() {
			line += " " + field.String()
		}
		events = append(events, line)
	}
	return strings.Join(events, "|")
}

func relayed(event, content string) *chat.Delta {
	return &chat.Delta{Content: content, Event: chat.Verbatim{API: chat.Messages, JSON: []byte(event)}}
}

func TestRoundsOfAnUpstreamsEventsBecomeOneMessage(t *testing.T) {
	e := &events{id: "ours"}
	var out []byte
	for _, d := range []*chat.Delta{
		relayed(`{"type":"message_start","message":{"id":"failed"}}`, ""),
		relayed(`{"type":"message_start","message":{"id":"first"}}`, ""),
		relayed(`{"type":"content_block_start","index":0,"content_block":{"type":"text"}}`, ""),
		relayed(`{"type":"content_block_delta","index":0,"delta":{"text":"a"},"novelty":1}`, "a"),
		relayed(`{"type":"content_block_stop","index":0}`, ""),
		relayed(`{"type":"message_delta","delta":{"stop_reason":"tool_use"}}`, ""),
		relayed(`{"type":"message_stop"}`, ""),
		relayed(`{"type":"message_start","message":{"id":"second"}}`, ""),
		relayed("{\r\n"+`"type":"unheard_of","novelty":2}`, ""),
		relayed(`{"type":"content_block_start","index":0,"content_block":{"type":"text"}}`, ""),
		relayed(`{"type":"content_block_delta","index":0,"delta":{"text":"b"}}`, "\n\nb"),
		{Content: "Stopped."},
		relayed(`{"type":"content_block_stop","index":0}`, ""),
	} {
		out = e.appendDelta(out, d)
	}
	out = e.appendEnd(out, newAnswer(&run.Ended{Stop: &run.Stop{}}).fields("ours", "m"))
	const want = "message_start first|start 0 text|delta 0 a 1|stop 0|unheard_of 2|start 1 text|delta 1 \n\nb|stop 1|" +
		"start 2 text|delta 2 Stopped.|stop 2|message_delta end_turn|message_stop"
	if got := outline(t, out); got != want {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestAChatUpstreamsAnswerBecomesBlocks(t *testing.T) {
	a := newAnswer(&run.Ended{Answer: chat.Answer{Calls: []chat.Call{{ID: "1", Name: "f", Arguments: "{\n\"a\":1}"}, {ID: "2", Name: "f", Arguments: `{"cut`}}}})
	for thinks, thinking := range map[bool]string{false: "", true: "start 0 thinking|delta 0 hm|delta 0 toolgate|stop 0|"} {
		e := &events{id: "ours", thinks: thinks}
		out := e.appendDelta(e.appendPing(nil), &chat.Delta{Reasoning: "hm", Content: "a"})
		got := outline(t, e.appendEnd(e.appendBlocks(out, a.calls()), a.fields("ours", "m")))
		rest := "start 0 text|delta 0 a|stop 0|start 1 tool_use|delta 1 {\n\"a\":1}|stop 1|start 2 tool_use|delta 2 {}|stop 2|"
		if thinks {
			rest = strings.NewReplacer(" 0", " 1", " 1", " 2", " 2", " 3").Replace(rest)
		}
		if want := "message_start ours|ping|" + thinking + rest + "message_delta tool_use|message_stop"; got != want {
			t.Errorf("got  %q\nwant %q", got, want)
		}
	}
}

func TestEachKindOfCallShowsAsAnthropicsOwn(t *testing.T) {
	h := &hosted{open: map[string]openCall{}, files: map[string]string{}}
	ended := func(name, arguments, outcome string, status *int) run.Event {
		return &run.CallEnded{Call: run.Call{ID: "same", Name: name, Arguments: arguments}, Output: "out", Outcome: outcome, ExitStatus: status}
	}
	chart := &run.RoundEnded{Files: []run.File{{Path: "outputs/a.png"}}}
	var blocks []rawjson.Value
	for _, event := range []run.Event{
		ended("write_file", `{"path":"a","content":"b"}`, "ok", nil), chart,
		ended("execute_code", `{"code":"1/0"}`, "error", new(1)), ended("web_fetch", `{}`, "ok", nil), chart,
		ended("run_bash", `{"command":"sudo x"}`, "denied", nil), chart,
		&run.CallStarted{Call: run.Call{ID: "cut", Name: "run_bash"}}, &run.Ended{},
	} {
		blocks = append(blocks, h.blocks(event)...)
	}
	const want = `[["server_tool_use","text_editor_code_execution",{"command":"create","path":"a","file_text":"b"}],` +
		`["text_editor_code_execution_tool_result","text_editor_code_execution_create_result"],` +
		`["server_tool_use","code_execution",{"code":"1/0"}],["code_execution_tool_result","code_execution_result",1,"code_execution_output"],` +
		`["server_tool_use","bash_code_execution",{"command":"sudo x"}],["bash_code_execution_tool_result","bash_code_execution_tool_result_error","unavailable"],` +
		`["server_tool_use","bash_code_execution",{}],["bash_code_execution_tool_result","bash_code_execution_tool_result_error","unavailable"]]`
	if got := gjson.GetBytes(rawjson.Array(blocks...), "#.[type,name,input,content.type,content.error_code,content.return_code,content.content.0.type]").Raw; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
