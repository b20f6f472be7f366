package chat

import (
	"encoding/json"
	"strings"
	"testing"
)

func message(t testing.TB, raw string) Message {
	t.Helper()
	m, err := ParseMessage([]byte(raw))
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func assistantCalling(content, id, arguments string) string {
	quoted, _ := json.Marshal(arguments)
	return `{"role":"assistant",` + content + `"tool_calls":[{"id":"` + id + `","type":"function","function":{"name":"f","arguments":` + string(quoted) + `}}]}`
}

// sameMessages are groups of messages. Within a group, they are one message as different clients send it back.
var sameMessages = [][]string{
	{
		`{"role":"assistant","content":"Voilà.\n\nIt is 4."}`,
		`{"content":" Voil\u00e0.\n\nIt is 4.\n","role":"assistant","refusal":null,"tool_calls":[]}`,
		`{"role":"assistant","content":[{"type":"text","text":"Voilà."},{"type":"text","text":"It is 4."}]}`,
		`{"role":"assistant","content":[{"type":"thinking","thinking":"hm"},{"type":"text","text":"Voilà.\r\n\r\nIt "},{"type":"text","text":"is 4."}]}`,
		`{"role":"assistant","content":"Voilà.\n\nIt is 4.","reasoning_content":"hm"}`,
		`{"role":"assistant","content":"<think>hm</think>\nVoilà.\n\nIt is 4."}`,
		`{"role":"assistant","content":":::thinking\nhm\n:::\nVoilà.\n\nIt is 4."}`,
		`{"role":"assistant","content":"<details type=\"reasoning\" done=\"true\">hm</details>Voilà.\n<details type=\"reasoning\">so</details>\nIt is 4."}`,
	},
	{`{"role":"assistant","content":"Voilà.\n\nIt is 5."}`},
	{`{"role":"user","content":"Voilà.\n\nIt is 4."}`, `{"role":"user","content":[{"type":"text","text":"Voilà.\n\nIt is 4.","cache_control":{}}]}`},
	{`{"role":"user","content":"<think>hm</think>Voilà.\n\nIt is 4."}`},
	{
		assistantCalling(`"content":null,`, "a", `{"x":1,"y":["é"]}`),
		assistantCalling(`"content":" ",`, "a", `{"y": ["\u00e9"], "x": 1.0}`),
		assistantCalling(``, "a", `{"x":1,"y":["é"]}`),
	},
	{assistantCalling(``, "a", `{"x":2,"y":["é"]}`)},
	{assistantCalling(``, "b", ``), assistantCalling(``, "b", `{ }`)},
	{`{"role":"tool","tool_call_id":"a","content":"ok"}`, `{"role":"tool","name":"f","tool_call_id":"a","content":[{"type":"text","text":"ok"}]}`},
	{`{"role":"tool","tool_call_id":"b","content":"ok"}`},
	{
		`{"role":"user","content":[{"type":"image_url","image_url":{"url":"data:a/b"}}]}`,
		`{"role":"user","content":[{"image_url":{"url":"data:a\/b"},"type":"image_url","cache_control":{}}]}`,
	},
	{`{"role":"user","content":[{"type":"image_url","image_url":{"url":"data:a/c"}}]}`},
}

func TestCanonicalIgnoresWhatClientsChangeAndNothingElse(t *testing.T) {
	groups := map[string]int{}
	for i, group := range sameMessages {
		for n, raw := range group {
			var form strings.Builder
			message(t, raw).Canonical(&form)
			if earlier, seen := groups[form.String()]; seen != (n > 0) || seen && earlier != i {
				t.Errorf("group %d: %s gave %q", i, raw, form.String())
			}
			groups[form.String()] = i
		}
	}
}

func joinRaw(messages []Message) string {
	out, _ := json.Marshal(messages)
	return string(out)
}

func TestWithSystemKeepsOneLeadingMessage(t *testing.T) {
	for first, want := range map[string]string{
		`{"role":"user","content":"hi"}`:                           `[{"role":"system","content":"ours"},{"role":"user","content":"hi"}]`,
		`{"role":"developer","content":"a","name":"x"}`:            `[{"role":"developer","content":"a\n\nours","name":"x"}]`,
		`{"role":"system","content":null}`:                         `[{"role":"system","content":"ours"}]`,
		`{"role":"system","content":[{"type":"text","text":"a"}]}`: `[{"role":"system","content":[{"type":"text","text":"a"},{"type":"text","text":"\n\nours"}]}]`,
	} {
		messages := []Message{message(t, first)}
		if got := joinRaw(WithSystem(messages, "ours")); got != want || string(messages[0].Raw) != first {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestFlattenAlternatesRoles(t *testing.T) {
	got := joinRaw(Flatten([]Message{User("go"), message(t, assistantCalling(`"content":"Well.",`, "a", `{}`)), ToolResult("a", "42"), User("and?")}))
	want := joinRaw([]Message{User("go"), Assistant("Well.\n[Called f with {}]"), User("[Result of f]\n42\n\nand?")})
	if got != want {
		t.Errorf("got %s", got)
	}
}

func TestWeightLeavesOutOnlyAttachments(t *testing.T) {
	long := strings.Repeat("x", 1000)
	text, attachments := message(t, `{"role":"user","other":"`+long+`","content":[{"type":"novel","text":"`+long+`"},{"image_url":{"url":"`+long+`"}}]}`).Weight()
	if text < 2000 || text > 2200 || attachments != 1 {
		t.Errorf("%d bytes and %d attachments", text, attachments)
	}
}

func TestMessagesSurviveBeingStored(t *testing.T) {
	var back []Message
	if err := json.Unmarshal([]byte(joinRaw([]Message{ToolResult("a", "<b>"), {}})), &back); err != nil {
		t.Fatal(err)
	}
	if back[0].Role != "tool" || back[0].CallID() != "a" || back[0].Text() != "<b>" || back[1].Raw != nil {
		t.Errorf("%+v", back)
	}
}
