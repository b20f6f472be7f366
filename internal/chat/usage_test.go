package chat

import (
	"fmt"
	"testing"
)

func TestUsageIsReadByKind(t *testing.T) {
	for raw, want := range map[string]string{ // input, read, written, for an hour, tier, cost
		`{"input_tokens":10,"cache_read_input_tokens":900,"cache_creation_input_tokens":500,"cache_creation":{"ephemeral_1h_input_tokens":200},"speed":"fast"}`: "1410 900 500 200 fast none",
		`{"input_tokens":1000,"cache_read_input_tokens":900}`:                                         "1900 900 0 0  none",
		`{"prompt_tokens":1000,"cache_read_input_tokens":900}`:                                        "1000 900 0 0  none",
		`{"prompt_tokens":10,"cache_read_input_tokens":900}`:                                          "910 900 0 0  none",
		`{"input_tokens":1000,"input_tokens_details":{"cached_tokens":900}}`:                          "1000 900 0 0  none",
		`{"cost":0.25,"is_byok":true,"cost_details":{"upstream_inference_cost":0.5}}`:                 "0 0 0 0  0.75",
		`{"cost":0.25,"is_byok":false,"cost_details":{"upstream_inference_cost":0.25}}`:               "0 0 0 0  0.25",
		`{"cost":0,"is_byok":true,"cost_details":{"upstream_inference_cost":null},"prompt_tokens":1}`: "1 0 0 0  none",
		`{"cost_in_usd_ticks":5000000000,"service_tier":"priority"}`:                                  "0 0 0 0 priority 0.5",
	} {
		u, cost := ReadUsage([]byte(raw)), "none"
		if u.CostUSD != nil {
			cost = fmt.Sprint(*u.CostUSD)
		}
		if got := fmt.Sprintf("%d %d %d %d %s %s", u.Input, u.CachedInput, u.CacheWrite, u.CacheWriteHour, u.ServiceTier, cost); got != want {
			t.Errorf("%s: %s", raw, got)
		}
	}
}
