package audit

import (
	"strconv"

	"toolgate/internal/event"
)

// call writes what members would, without reflection: this is the one event that every request has.
func (enc encoder) call(r *record, c *event.LLMCall) {
	unlessEmpty := func(name, value string) {
		if value != "" {
			enc.text(r, name, value)
		}
	}
	enc.text(r, "operation", c.Operation)
	enc.text(r, "upstream", c.Upstream)
	unlessEmpty("upstream_request", c.UpstreamRequest)
	enc.text(r, "model", c.Model)
	r.int("round", int64(c.Round))
	r.tokens(c.Tokens)
	r.prices(c.Prices)
	r.float("cost_usd", c.CostUSD)
	r.raw("estimated", strconv.FormatBool(c.Estimated))
	if c.Unpriced {
		r.raw("unpriced", "true")
	}
	unlessEmpty("service_tier", c.ServiceTier)
	unlessEmpty("tools_sha256", c.ToolsHash)
	unlessEmpty("finish_reason", c.Finish)
	enc.text(r, "outcome", c.Outcome)
	unlessEmpty("error", c.Error)
}

func (r *record) tokens(t event.Tokens) {
	r.raw("tokens", "{")
	r.int("input", t.Input)
	r.int("cached_input", t.CachedInput)
	if t.CacheWrite != 0 {
		r.int("cache_write", t.CacheWrite)
	}
	r.int("output", t.Output)
	r.int("reasoning", t.Reasoning)
	r.body = append(r.body, '}')
}

func (r *record) prices(p event.Prices) {
	r.raw("usd_per_mtok", "{")
	r.float("input", p.Input)
	r.float("cached_input", p.CachedInput)
	if p.CacheWrite != 0 {
		r.float("cache_write", p.CacheWrite)
	}
	r.float("output", p.Output)
	r.body = append(r.body, '}')
}
