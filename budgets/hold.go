package budgets

import (
	"context"
	"time"
)

// A Hold is the permission to make one call.
type Hold struct {
	// MaxOutput is the output cap that the call must carry, for each choice. It is
	// 0 if no limit depends on the output, or see [Call.Uncapped]: then the call
	// goes as the client made it.
	MaxOutput int

	request *Request
	model   Model
	worst   quantity
	call    *lease  // without postings, and not itself stored
	shares  []share // none for an account without limits
	done    bool
	cost    Money
}

func (r *Request) newHold(call Call, output int64, now time.Time) *Hold {
	h := &Hold{request: r, model: call.Model, worst: call.worst(output)}
	h.worst.estimated = true
	h.call = &lease{
		ID: r.ledger.newID(), key: r.account.Key, Day: dayOf(now), Model: modelName(call.Model.Name),
		Input: h.worst.input, Output: h.worst.output, Cost: h.worst.cost, attribution: r.attribution(call, now),
	}
	if r.Bounded() {
		h.MaxOutput = call.capFor(output)
	}
	return h
}

// Settle replaces the hold with what the call really cost, in the windows in
// which it was held, and returns that cost. A configured price beats the cost
// that the upstream reports, which beats the catalogue.
//
// Settle cannot fail, and works after the context has ended: what the store does not
// take now is written in the background. Only the first Settle or Release counts.
func (h *Hold) Settle(_ context.Context, u Usage) Money {
	u = h.Charged(u)
	used := quantity{input: u.Input, cachedInput: u.CachedInput, output: u.Output, cost: h.model.cost(u), estimated: u.Estimated}
	h.finish(outcome{used: used, made: true, cacheWrite: u.CacheWrite, reasoning: u.Reasoning, billed: u.CostUSD != nil})
	return h.cost
}

// Charged is the usage that Settle charges for u, which differs only if u is a guess or out of range.
func (h *Hold) Charged(u Usage) Usage {
	if u.Estimated && h.request.Bounded() { // a guess above what was possible is a bad guess
		u.Input, u.Output = min(u.Input, h.worst.input), min(u.Output, h.worst.output)
	}
	return u.sane()
}

// Release gives the hold back, for a call that the upstream refused. The request
// still counts against limits on requests.
func (h *Hold) Release(_ context.Context) { h.finish(outcome{}) }

func (h *Hold) finish(o outcome) {
	if h.done {
		return
	}
	h.done, h.cost = true, o.used.cost
	r, l := h.request, h.request.ledger
	if h.shares == nil && o.made {
		l.addTally(h.call.settle(stateOpen, o))
	}
	// One deadline for all levels, so that a silent store is waited for once.
	deadline := time.Now().Add(l.timeout)
	for _, s := range h.shares {
		if counters, ok := l.settleBy(deadline, settlement{s.lease, o}); ok {
			r.observe(s, counters, l.now())
		}
	}
	r.tellBalances()
}
