package chattest

import (
	"strings"
	"testing"
)

const head = `data: {"id":"i","object":"chat.completion.chunk","created":1,"model":"m","choices":`

const good = head + `[{"index":0,"delta":{"role":"assistant","content":"a"},"finish_reason":null}]}

` + head + `[{"index":0,"delta":{"tool_calls":[{"index":0,"id":"c","type":"function","function":{"name":"f","arguments":"{}"}}]},"finish_reason":null}]}

` + head + `[{"index":0,"delta":{},"finish_reason":"tool_calls"}]}

` + head + `[],"usage":{"prompt_tokens":1,"completion_tokens":2,"total_tokens":3}}

data: [DONE]

`

func TestEachBreachIsCaught(t *testing.T) {
	if seen, err := Check([]byte(good)); err != nil || seen.Content != "a" || seen.Calls[0].Name != "f" || seen.Usage == nil {
		t.Fatalf("%+v, %v", seen, err)
	}
	for _, edit := range [][2]string{
		{`"id":"i"`, `"id":"other"`},
		{`"role":"assistant",`, ``},
		{`"delta":{}`, `"delta":{"role":"assistant"}`},
		{`"content":"a"`, `"content":"a","content":"b"`},
		{`[{"index":0,"id"`, `[{"index":1,"id"`},
		{`"type":"function"`, `"type":""`},
		{`{"tool_calls"`, `{"content":"b","tool_calls"`},
		{`"finish_reason":"tool_calls"`, `"finish_reason":"stop"`},
		{`"finish_reason":"tool_calls"`, `"finish_reason":null`},
		{`"choices":[],`, `"choices":null,`},
		{`"choices":[],`, `"error":null,"choices":[],`},
		{`"total_tokens":3`, `"total_tokens":4`},
		{"data: [DONE]", ": comment\n\ndata: [DONE]"},
		{"data: [DONE]", "event: end\ndata: [DONE]"},
		{"data: [DONE]\n\n", ""},
	} {
		if _, err := Check([]byte(strings.Replace(good, edit[0], edit[1], 1))); err == nil {
			t.Errorf("%q in place of %q went unnoticed", edit[1], edit[0])
		}
	}
}
