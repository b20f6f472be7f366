package chat

import (
	"cmp"
	"math"

	"toolgate/internal/rawjson"
)

// Usage is what one or more upstream calls consumed. CachedInput and CacheWrite
// are parts of Input, and Reasoning is part of Output.
type Usage struct {
	Input          int64
	CachedInput    int64
	CacheWrite     int64
	CacheWriteHour int64 // the part of CacheWrite that is kept for an hour, at a higher price
	Output         int64
	Reasoning      int64
	AudioInput     int64    // part of Input
	AudioOutput    int64    // part of Output
	ImageOutput    int64    // part of Output
	Searches       int64    // of the web, by the vendor
	CostUSD        *float64 // what the upstream says that it charged, if it says
	ServiceTier    string   // the one that served the call, if the upstream says
	Estimated      bool     // some count is a guess

	reported string // the upstream's own object, for the fields that only it knows
}

// ReadUsage reads a usage object in any vendor's dialect.
func ReadUsage(raw rawjson.Value) Usage {
	if raw.Kind() != rawjson.Map {
		return Usage{}
	}
	fields := raw.Object()
	inputDetails := fields.Get("prompt_tokens_details").Or(fields.Get("input_tokens_details"))
	outputDetails := fields.Get("completion_tokens_details").Or(fields.Get("output_tokens_details"))
	u := Usage{
		Input:     highest(fields.Get("prompt_tokens"), fields.Get("input_tokens")),
		Output:    highest(fields.Get("completion_tokens"), fields.Get("output_tokens")),
		Reasoning: highest(outputDetails.Get("reasoning_tokens"), outputDetails.Get("thinking_tokens"), fields.Get("reasoning_tokens")),
		CachedInput: highest(inputDetails.Get("cached_tokens"), fields.Get("prompt_cache_hit_tokens"),
			fields.Get("cached_tokens"), fields.Get("num_cached_tokens"), fields.Get("cache_read_input_tokens")),
		CacheWrite:     highest(inputDetails.Get("cache_write_tokens"), fields.Get("cache_creation_input_tokens")),
		CacheWriteHour: highest(fields.Get("cache_creation").Get("ephemeral_1h_input_tokens")),
		AudioInput:     highest(inputDetails.Get("audio_tokens")),
		AudioOutput:    highest(outputDetails.Get("audio_tokens")),
		ImageOutput:    highest(outputDetails.Get("image_tokens")),
		Searches:       highest(fields.Get("server_tool_use").Get("web_search_requests")),
		CostUSD:        readCost(fields),
		ServiceTier:    fields.Get("service_tier").Text(),
		reported:       string(raw),
	}
	if fields.Get("speed").Text() == "fast" {
		u.ServiceTier = "fast"
	}
	// Anthropic counts the cache beside the input. Gateways that put its fields
	// into OpenAI's form mostly add them up, and the rest can be told by the sum.
	cache := highest(fields.Get("cache_read_input_tokens")) + highest(fields.Get("cache_creation_input_tokens"))
	if fields.Get("prompt_tokens") == nil && inputDetails == nil || u.Input < cache {
		u.Input += cache
	}
	u.reconcile(highest(fields.Get("total_tokens")))
	return u
}

// readCost adds what the vendor bills for the operator's own key to OpenRouter's fee.
func readCost(usage rawjson.Object) *float64 {
	reported := usage.Get("cost")
	cost := reported.Float()
	if ticks := usage.Get("cost_in_usd_ticks"); reported == nil { // xAI's
		reported, cost = ticks, ticks.Float()/1e10
	}
	if usage.Get("is_byok").True() {
		reported = usage.Get("cost_details").Get("upstream_inference_cost")
		cost += reported.Float()
	}
	if reported.Kind() != rawjson.Number || reported.Float() < 0 || cost < 0 || cost >= maxCostUSD {
		return nil
	}
	return &cost
}

// Reported returns the upstreams' own usage objects, added up, or nil.
func (u Usage) Reported() rawjson.Value { return rawjson.Value(u.reported).Or(nil) }

// maxCostUSD is the price of one call beyond which the figure is not believed.
const maxCostUSD = 1e6

func highest(counts ...rawjson.Value) int64 {
	n := 0
	for _, count := range counts {
		n = max(n, count.Int())
	}
	return int64(n)
}

// reconcile bills every token once. Some vendors count reasoning within the
// output, some beside it, and some only in the total.
func (u *Usage) reconcile(total int64) {
	switch missing := total - u.Input - u.Output; {
	case missing > 0 && u.Input == 0:
		u.Input = missing
	case missing > 0:
		if u.Output > 0 {
			u.Reasoning = max(u.Reasoning, missing)
		}
		u.Output += missing
	}
	if u.Reasoning > u.Output {
		u.Output += u.Reasoning
	}
	u.CachedInput = min(u.CachedInput, u.Input)
	u.CacheWrite = min(u.CacheWrite, u.Input-u.CachedInput)
	u.CacheWriteHour = min(u.CacheWriteHour, u.CacheWrite)
	u.AudioInput = min(u.AudioInput, u.Input)
	u.AudioOutput = min(u.AudioOutput, u.Output)
	u.ImageOutput = min(u.ImageOutput, u.Output-u.AudioOutput)
}

// Add adds another call's usage to u.
func (u *Usage) Add(other Usage) {
	u.Input += other.Input
	u.CachedInput += other.CachedInput
	u.CacheWrite += other.CacheWrite
	u.CacheWriteHour += other.CacheWriteHour
	u.ServiceTier = cmp.Or(other.ServiceTier, u.ServiceTier)
	u.Output += other.Output
	u.Reasoning += other.Reasoning
	u.AudioInput += other.AudioInput
	u.AudioOutput += other.AudioOutput
	u.ImageOutput += other.ImageOutput
	u.Searches += other.Searches
	u.Estimated = u.Estimated || other.Estimated
	switch {
	case u.CostUSD == nil:
		u.CostUSD = other.CostUSD
	case other.CostUSD != nil:
		u.CostUSD = new(*u.CostUSD + *other.CostUSD)
	}
	if u.reported == "" {
		u.reported = other.reported
	} else {
		u.reported = string(sum(rawjson.Value(u.reported), rawjson.Value(other.reported)))
	}
}

// sum adds the numbers of two values of one shape. Of anything else, the later counts.
func sum(a, b rawjson.Value) rawjson.Value {
	switch {
	case a.Kind() == rawjson.Number && b.Kind() == rawjson.Number && !math.IsInf(a.Float()+b.Float(), 0):
		return rawjson.Float(a.Float() + b.Float())
	case a.Kind() == rawjson.Map && b.Kind() == rawjson.Map:
		return sumMembers(a.Object(), b).Value()
	}
	return b.Or(a)
}

func sumMembers(total rawjson.Object, more rawjson.Value) rawjson.Object {
	for name, value := range more.Members() {
		if len(total) < maxFields {
			total.Set(string(name), sum(total.Get(string(name)), value))
		}
	}
	return total
}

func (u Usage) json() rawjson.Value {
	fields := sumMembers(make(rawjson.Object, 0, 6), rawjson.Value(u.reported)) // each name once, and no nulls
	fields.Set("prompt_tokens", rawjson.Int(u.Input))
	fields.Set("completion_tokens", rawjson.Int(u.Output))
	fields.Set("total_tokens", rawjson.Int(u.Input+u.Output))
	setDetail(&fields, "prompt_tokens_details", "cached_tokens", u.CachedInput)
	setDetail(&fields, "completion_tokens_details", "reasoning_tokens", u.Reasoning)
	return fields.Value()
}

func setDetail(usage *rawjson.Object, group, name string, count int64) {
	if count > 0 {
		usage.Set(group, usage.Get(group).With(name, rawjson.Int(count)))
	}
}
