package scripted

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

func askAnthropic(a *Anthropic, fields string) gjson.Result {
	request := httptest.NewRequest(http.MethodPost, "/v1/messages", strings.NewReader(`{"model":"m","max_tokens":2000,`+fields+`}`))
	request.Header.Set("Anthropic-Version", "2023-06-01")
	response := httptest.NewRecorder()
	a.ServeHTTP(response, request)
	return gjson.Parse(response.Body.String())
}

func TestAnthropicRefusesWhatItsVendorRefuses(t *testing.T) {
	const (
		hi     = `{"role":"user","content":"hi"}`
		call   = `{"role":"assistant","content":[{"type":"tool_use","id":"a","name":"f","input":{}}]}`
		result = `{"type":"tool_result","tool_use_id":"a"}`
		marked = `{"type":"text","text":"x","cache_control":{"type":"ephemeral"}}`
	)
	for want, fields := range map[string]string{
		"n: Extra inputs":            `"n":1,"messages":[` + hi + `]`,
		"messages.0.name: Extra":     `"messages":[{"role":"user","content":"hi","name":"ann"}]`,
		`Unexpected role "system"`:   `"messages":[{"role":"system","content":"hi"}]`,
		"non-whitespace":             `"messages":[{"role":"user","content":" "}]`,
		"without `tool_result`":      `"messages":[` + hi + `,` + call + `,{"role":"user","content":[{"type":"text","text":"x"},` + result + `]}]`,
		"unexpected `tool_use_id`":   `"messages":[{"role":"user","content":[` + result + `]}]`,
		"Expected `thinking`":        `"thinking":{"type":"enabled","budget_tokens":1024},"messages":[` + hi + `,` + call + `,{"role":"user","content":[` + result + `]}]`,
		"Invalid `signature`":        `"messages":[` + hi + `,{"role":"assistant","content":[{"type":"thinking","thinking":"x","signature":"y"}]},` + hi + `]`,
		"maximum of 4 blocks":        `"messages":[{"role":"user","content":[` + strings.Repeat(marked+",", 4) + marked + `]}]`,
		"must not come after":        `"system":[` + marked + `],"cache_control":{"type":"ephemeral","ttl":"1h"},"messages":[` + hi + `]`,
		"Input tag 'function'":       `"tools":[{"type":"function"}],"messages":[` + hi + `]`,
		"while providing tools":      `"tool_choice":{"type":"auto"},"messages":[` + hi + `]`,
		"'additionalProperties' mus": `"output_config":{"format":{"type":"json_schema","schema":{"type":"object"}}},"messages":[` + hi + `]`,
	} {
		if got := askAnthropic(NewAnthropic(Shell), fields); !strings.Contains(got.Get("error.message").Str, want) {
			t.Errorf("%s\ngot %s, want %q", fields, got, want)
		}
	}
}

func TestAnthropicCachesAtMarksAndLooksBackTwentyBlocks(t *testing.T) {
	a := NewAnthropic(func(context.Context, *Request) Reply { return Say("ok") })
	ask := func(blocks int, mark string) (read, written int64) {
		content := fmt.Sprintf(`{"type":"text","text":%q}`, strings.Repeat("word ", 1000)) + strings.Repeat(`,{"type":"text","text":"more"}`, blocks-1)
		usage := askAnthropic(a, mark+`"messages":[{"role":"user","content":[`+content+`]}]`).Get("usage")
		return usage.Get("cache_read_input_tokens").Int(), usage.Get("cache_creation_input_tokens").Int()
	}
	const mark = `"cache_control":{"type":"ephemeral"},`
	_, first := ask(1, mark)
	if read, _ := ask(21, mark); read != 0 {
		t.Errorf("read %d tokens from beyond twenty blocks", read)
	}
	if read, _ := ask(20, mark); read != first || first < minCacheTokens {
		t.Errorf("read %d tokens of the %d that were written", read, first)
	}
	if read, written := ask(20, ""); read+written != 0 {
		t.Errorf("without a mark, read %d and wrote %d", read, written)
	}
}
