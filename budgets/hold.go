package budgets

import (
	"context"
	"time"
)

// A Hold is the permission to make one call.
type Hold struct {
	// MaxOutput is the output cap that the call must carry, for each choice. It is
	// 0 if no limit depends on the output: then the call goes as the client made it.
	MaxOutput int

	request *Request
	model   Model
	line    line
	worst   quantity
	lease   *lease // nil for an account without limits
	claimOf []int  // for each limit, its place in lease.Claims
	done    bool
	cost    Money
}

func (r *Request) newHold(call Call, output int64, now time.Time) *Hold {
	h := &Hold{request: r, model: call.Model, line: newLine(now, r.account.Key, call.Model.Name), worst: call.worst(output)}
	h.worst.estimated = true
	if r.account.limited(USD) || r.account.limited(Tokens) {
		h.MaxOutput = int(output)
	}
	return h
}

// Settle replaces the hold with what the call really cost, in the windows in
// which it was held, and returns that cost. A configured price beats the cost
// that the upstream reports, which beats the catalogue.
//
// Settle cannot fail, and works after ctx has ended: what the store does not
// take now is written in the background. Only the first Settle or Release counts.
func (h *Hold) Settle(ctx context.Context, u Usage) Money {
	if u.Estimated && h.MaxOutput > 0 { // a guess above what was possible is a bad guess
		u.Input, u.Output = min(u.Input, h.worst.input), min(u.Output, h.worst.output)
	}
	u = u.sane()
	used := quantity{input: u.Input, cachedInput: u.CachedInput, output: u.Output, cost: h.model.cost(u), estimated: u.Estimated}
	h.finish(ctx, outcome{used: used, made: true})
	return h.cost
}

// Release gives the hold back, for a call that the upstream refused. The request
// still counts against limits on requests.
func (h *Hold) Release(ctx context.Context) { h.finish(ctx, outcome{}) }

func (h *Hold) finish(ctx context.Context, o outcome) {
	if h.done {
		return
	}
	h.done, h.cost = true, o.used.cost
	switch l := h.request.ledger; {
	case h.lease != nil:
		if counters, ok := l.settle(ctx, settlement{h.lease, o}); ok {
			h.observe(counters)
		}
	case o.made:
		l.addTally(h.line, o.used.totals())
	}
}

// observe updates the request's balances from the counters of the hold's claims.
func (h *Hold) observe(counters []counter) {
	r := h.request
	balances := make([]Balance, len(h.claimOf))
	copy(balances, r.balances)
	for i, at := range h.claimOf {
		if at >= 0 {
			balances[i] = counters[at].balance(r.account.Limits[i], h.lease.Claims[at].resetsAt)
		}
	}
	r.balances = balances
}
