package responses_test

import (
	"context"
	"encoding/json"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"toolgate/internal/chat"
	"toolgate/internal/config"
	"toolgate/internal/scripted"
	"toolgate/internal/upstream"
)

// A vendor is the strict scripted server, which thinks, speaks and calls two tools at every request.
type vendor struct {
	*testing.T
	router *upstream.Router
	sent   gjson.Result
}

func newVendor(t *testing.T) *vendor {
	v := &vendor{T: t}
	server := httptest.NewServer(scripted.Responses(func(_ context.Context, req *scripted.Request) scripted.Reply {
		v.sent = gjson.ParseBytes(req.Wire)
		return scripted.Reply{Reasoning: "Let me see.", Text: "One moment.", Calls: []scripted.Call{scripted.Bash("a"), scripted.Bash("b")}}
	}))
	t.Cleanup(server.Close)
	var err error
	v.router, err = upstream.New([]config.Upstream{{Name: "v", BaseURL: server.URL, API: "responses", Models: []string{"*"}, Timeout: time.Minute}}, upstream.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(v.router.Close)
	return v
}

func (v *vendor) ask(stream bool, messages ...chat.Message) *chat.Reply {
	v.Helper()
	body, _ := json.Marshal(map[string]any{"model": "m", "stream": stream, "messages": []chat.Message{chat.User("Go.")}})
	request, err := chat.Parse(body)
	if err != nil {
		v.Fatal(err)
	}
	request.Messages = append(request.Messages, messages...)
	result, err := v.router.Complete(v.Context(), upstream.Call{Request: request, OnDelta: func(*chat.Delta) error { return nil }})
	if err != nil {
		v.Fatal(err)
	}
	return result.Reply
}

// shape lists the input's types, with a star for each item that has an id.
func (v *vendor) shape() string {
	var kinds []string
	for _, it := range v.sent.Get("input").Array()[1:] {
		kind := strings.TrimPrefix(it.Get("type").Str+it.Get("role").Str, "message")
		if it.Get("id").Exists() {
			kind += "*"
		}
		kinds = append(kinds, strings.TrimPrefix(kind, "function_"))
	}
	return strings.Join(kinds, " ")
}

func withResults(m chat.Message) []chat.Message {
	messages := []chat.Message{m}
	for _, call := range m.Calls() {
		messages = append(messages, chat.ToolResult(call.ID, "done"))
	}
	return messages
}

func TestARoundIsReplayedAsItCame(t *testing.T) {
	for _, stream := range []bool{false, true} {
		v := newVendor(t)
		reply := v.ask(stream)
		if reply.Text != "One moment." || len(reply.Calls) != 2 || reply.Message.Field("reasoning_content").Text() != "Let me see." || reply.Usage.Estimated {
			t.Fatalf("read %s with %+v", reply.Message.Raw, reply.Usage)
		}
		var stored chat.Message
		if raw, _ := json.Marshal(reply.Message); json.Unmarshal(raw, &stored) != nil {
			t.Fatalf("cannot read %s", raw)
		}
		v.ask(stream, withResults(stored)...)
		for i, want := range reply.Message.Native(chat.Responses).Items {
			if got := v.sent.Get("input").Array()[i+1].Raw; got != string(want) {
				t.Errorf("sent %s for %s", got, want)
			}
		}
	}
}

func TestReasoningGoesOnlyWithItsFollower(t *testing.T) {
	v := newVendor(t)
	m := v.ask(false).Message
	var format1 chat.Message
	if err := json.Unmarshal([]byte(`{"role":"assistant","content":"Hm.","toolgate_responses":{"phase":"commentary"}}`), &format1); err != nil {
		t.Fatal(err)
	}
	items := m.Native(chat.Responses).Items
	for name, c := range map[string]struct {
		messages []chat.Message
		want     string
	}{
		"a call is removed":    {withResults(m.WithCalls(m.Calls()[1:])), "reasoning* assistant* call* call_output"},
		"the follower is gone": {withResults(m.WithText("")), "call call call_output call_output"},
		"the text is another":  {[]chat.Message{m.WithCalls(nil).WithText("Other.")}, "assistant"},
		"it is not encrypted":  {[]chat.Message{m.WithNative(chat.Responses, items[0].With("encrypted_content", nil), items[1])}, "assistant"},
		"it is another's":      {[]chat.Message{m.WithNative(chat.Responses, items[0].With("encrypted_content", []byte(`"x"`)), items[1])}, "assistant"},
		"the client repeats it": {append(withResults(m), m.WithNative(chat.Responses, items[:2]...)),
			"reasoning* assistant* call* call* call_output call_output"},
		"format 1 stored it": {[]chat.Message{format1}, "assistant"},
	} {
		if v.ask(false, c.messages...); v.shape() != c.want {
			t.Errorf("%s: sent %s, want %s", name, v.shape(), c.want)
		}
	}
}

func TestAChatClientsHistoryHasPhasesAndKeepsItsCacheMarks(t *testing.T) {
	v := newVendor(t)
	marked, err := chat.ParseMessage([]byte(`{"role":"user","content":[{"type":"text","text":"More.","prompt_cache_breakpoint":{"mode":"explicit"}}]}`))
	if err != nil {
		t.Fatal(err)
	}
	v.ask(false, chat.Assistant("Done."), marked)
	if phase, mark := v.sent.Get("input.1.phase").Str, v.sent.Get("input.2.content.0.prompt_cache_breakpoint.mode").Str; phase != "final_answer" || mark != "explicit" {
		t.Errorf("sent %s", v.sent.Get("input"))
	}
}
