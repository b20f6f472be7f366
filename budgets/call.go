package budgets

import (
	"cmp"
	"sort"
)

const (
	defaultOutput = 16384 // the cap for a model whose own is unknown
	roomyOutput   = 1024  // a budget's size alone never lowers a cap below this
	leastOutput   = 16    // a budget that affords less is exhausted
	budgetShare   = 10    // a cap that the client did not choose is worth at most one part in so many
)

// A Call is what is about to be sent to a model.
type Call struct {
	Model     Model
	Input     int64 // the most input tokens that it can count; see [Model.InputBound]
	MaxOutput int   // the client's own output cap, or 0
	N         int   // the number of choices; 0 is one
	NoOutput  bool  // it yields no tokens, like an embedding
}

func (c Call) priced() bool { return c.Model.Priced && (c.NoOutput || !c.Model.inputOnly) }

// worst is the most that the call can use with each choice capped at output.
func (c Call) worst(output int64) quantity {
	input := clampTokens(c.Input)
	output = clampTokens(output * min(max(int64(c.N), 1), 1<<20))
	return quantity{input: input, output: output, cost: c.Model.Price.worst(input, output)}
}

// wanted is the output cap for as long as the limits can afford it.
func (c Call) wanted(limits []Limit) int64 {
	switch {
	case c.NoOutput:
		return 0
	case c.MaxOutput > 0:
		return clampTokens(int64(c.MaxOutput))
	}
	output := clampTokens(int64(cmp.Or(max(c.Model.MaxOutputTokens, 0), defaultOutput)))
	c.Input = 0
	for _, limit := range limits {
		if limit.Unit != Requests && output > roomyOutput {
			output = max(c.affordable(limit.Unit, limit.Amount/budgetShare, output), roomyOutput)
		}
	}
	return output
}

// affordable is the highest cap up to most whose worst case is within amount,
// or -1 if the input alone is not. What costs nothing is always affordable.
func (c Call) affordable(unit Unit, amount, most int64) int64 {
	tooDear := func(output int) bool { return c.worst(int64(output)).in(unit) > max(amount, 0) }
	if !tooDear(int(most)) {
		return most
	}
	return int64(sort.Search(int(most), tooDear)) - 1
}

// Usage is what a call used.
type Usage struct {
	Input       int64
	CachedInput int64    // the part of Input that was read from the prompt cache
	CacheWrite  int64    // the part of Input that was written to it
	Output      int64    // reasoning included
	CostUSD     *float64 // what the upstream says that it charged, if it does
	Estimated   bool     // the counts are a guess, as after a broken stream
}

// sane brings the counts into range and the parts within their whole.
func (u Usage) sane() Usage {
	u.Input, u.Output = clampTokens(u.Input), clampTokens(u.Output)
	u.CachedInput = min(clampTokens(u.CachedInput), u.Input)
	u.CacheWrite = min(clampTokens(u.CacheWrite), u.Input-u.CachedInput)
	return u
}

// A quantity is what a call may use or did use.
type quantity struct {
	input, cachedInput, output int64
	cost                       Money
	estimated                  bool
}

// in is what q counts for against a limit. Any request counts as one.
func (q quantity) in(unit Unit) int64 {
	switch unit {
	case USD:
		return int64(q.cost)
	case Tokens:
		return q.input + q.output
	case Requests:
		return 1
	}
	return 0
}

// totals is what one call that used q adds to the report.
func (q quantity) totals() totals {
	t := totals{colCalls: 1, colInput: q.input, colCachedInput: q.cachedInput, colOutput: q.output, colCost: int64(q.cost)}
	if q.estimated {
		t[colEstimated] = int64(q.cost)
	}
	return t
}
