package budgets

import (
	"cmp"
	"sort"

	"toolgate/budgets/internal/pricetable"
)

const (
	defaultOutput = 16384 // the cap for a model whose own is unknown
	roomyOutput   = 1024  // a budget's size alone never lowers a cap below this
	leastOutput   = 16    // a budget that affords less is exhausted
	budgetShare   = 10    // a cap that the client did not choose is worth at most one part in so many
	windowShare   = 100   // a whole window of output is held, to spare a cap, if it is worth one part in so many
)

// A Call is what is about to be sent to a model.
type Call struct {
	Model     Model
	Input     int64 // the most input tokens that it can count; see [Model.InputBound]
	MaxOutput int   // the client's own output cap, or 0
	N         int   // the number of choices; 0 is one
	NoOutput  bool  // it yields no tokens, like an embedding

	// These matter only without a MaxOutput.
	Roomy    int  // a budget's size alone does not lower the cap below this, nor below 1,024
	Uncapped bool // where the hold covers all that the model can write, [Hold.MaxOutput] is 0

	// These add to the worst case.
	Audio     bool  // the input has sound
	HourCache bool  // it may be cached for an hour
	Surcharge Money // see [Call.Excess]
}

func (c Call) priced() bool { return c.Model.Priced && (c.NoOutput || !c.Model.inputOnly) }

// Excess is what a call that used u costs beyond the most that its model's prices
// foresee, as when the upstream reports a higher cost or a dearer service tier.
// It is the Surcharge for the next such call.
func (c Call) Excess(u Usage) Money {
	u = u.sane()
	return max(c.Model.cost(u)-c.worstCost(max(clampTokens(c.Input), u.Input), u.Output), 0)
}

// Affords is the output that call could hold, by the balances that the request last saw.
func (r *Request) Affords(call Call) int {
	output, _ := r.afford(call, call.wanted(r.limits))
	return int(output)
}

// worst is the most that the call can use with each choice capped at output.
func (c Call) worst(output int64) quantity {
	input := clampTokens(c.Input)
	output = clampTokens(output * min(max(int64(c.N), 1), 1<<20))
	cost := c.worstCost(input, output) + min(max(c.Surcharge, 0), maxCost)
	return quantity{input: input, output: output, cost: min(cost, maxCost)}
}

// worstCost is the most that so many tokens can cost, whatever the cache does.
func (c Call) worstCost(input, output int64) Money {
	m := c.Model
	price := m.dearest(input, pricetable.Input, pricetable.CacheRead, pricetable.CacheWrite)
	if c.Audio {
		price = max(price, m.dearest(input, pricetable.AudioInput))
	}
	if c.HourCache {
		price = max(price, m.dearest(input, pricetable.CacheWriteHour))
	}
	var b bill
	b.add(input, price)
	b.add(output, m.dearest(input, pricetable.Output, pricetable.Reasoning, pricetable.ImageOutput))
	b.add(1, m.dearest(input, pricetable.Request))
	return b.total()
}

// wanted is the output to hold for as long as the limits can afford it.
func (c Call) wanted(limits []Limit) int64 {
	switch {
	case c.NoOutput:
		return 0
	case c.MaxOutput > 0:
		return clampTokens(int64(c.MaxOutput))
	}
	if all := c.allOutput(); c.Uncapped && all > c.modelsCap() && c.worth(all, limits, windowShare) == all && len(limits) > 0 {
		return all
	}
	return max(c.worth(c.modelsCap(), limits, budgetShare), min(c.modelsCap(), max(roomyOutput, int64(c.Roomy))))
}

// worth lowers output until it is worth one part in share of each limit.
func (c Call) worth(output int64, limits []Limit, share int64) int64 {
	for _, limit := range limits {
		if limit.Unit != Requests {
			output = max(c.affordable(limit.Unit, c.worst(0).in(limit.Unit)+limit.Amount/share, output), 0)
		}
	}
	return output
}

// modelsCap is the highest cap that the model is known to take.
func (c Call) modelsCap() int64 {
	return clampTokens(int64(cmp.Or(max(c.Model.MaxOutputTokens, 0), defaultOutput)))
}

// allOutput is the most that the model can write without a cap, or 0 if that is unknown.
func (c Call) allOutput() int64 {
	if t := c.Model.tariff; t != nil {
		return int64(t.mostOutput)
	}
	return 0
}

// capFor is the cap that keeps the call within so much output, or 0 if it needs none.
func (c Call) capFor(output int64) int {
	switch all := c.allOutput(); {
	case c.MaxOutput > 0:
		return int(output)
	case c.Uncapped && all > 0 && output >= all:
		return 0
	}
	return int(min(output, c.modelsCap()))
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
