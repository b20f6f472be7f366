package budgets

import "toolgate/budgets/internal/pricetable"

// Usage is what a call used.
type Usage struct {
	Input       int64
	CachedInput int64    // the part of Input that was read from the prompt cache
	CacheWrite  int64    // the part of Input that was written to it
	Output      int64    // reasoning included
	CostUSD     *float64 // what the upstream says that it charged, if it does
	Estimated   bool     // the counts are a guess, as after a broken stream

	// Some models have prices of their own for these.
	CacheWriteHour                      int64  // the part of CacheWrite that is kept for an hour
	AudioInput                          int64  // a part of Input
	Reasoning, AudioOutput, ImageOutput int64  // parts of Output
	Searches                            int64  // of the web, by the upstream
	ServiceTier                         string // as the upstream reported it
}

// sane brings the counts into range and the parts within their whole.
func (u Usage) sane() Usage {
	share := func(whole int64, parts ...*int64) {
		for _, part := range parts {
			*part = min(max(*part, 0), whole)
			whole -= *part
		}
	}
	u.Input, u.Output, u.Searches = clampTokens(u.Input), clampTokens(u.Output), clampTokens(u.Searches)
	share(u.Input, &u.CachedInput, &u.CacheWrite, &u.AudioInput)
	share(u.CacheWrite, &u.CacheWriteHour)
	share(u.Output, &u.ImageOutput, &u.AudioOutput, &u.Reasoning)
	return u
}

func (u Usage) reportsCost() bool { return u.CostUSD != nil && *u.CostUSD >= 0 }

// byKind counts each token of u, which is sane, once.
func (u Usage) byKind() [pricetable.Kinds]int64 {
	counts := [pricetable.Kinds]int64{
		pricetable.Input: u.Input, pricetable.CacheRead: u.CachedInput, pricetable.CacheWrite: u.CacheWrite,
		pricetable.CacheWriteHour: u.CacheWriteHour, pricetable.AudioInput: u.AudioInput,
		pricetable.Output: u.Output, pricetable.Reasoning: u.Reasoning, pricetable.AudioOutput: u.AudioOutput,
		pricetable.ImageOutput: u.ImageOutput, pricetable.Search: u.Searches, pricetable.Request: 1,
	}
	for k := range pricetable.Kinds {
		if whole := k.Whole(); whole != k {
			counts[whole] -= counts[k]
		}
	}
	return counts
}
