package front

import (
	"strconv"
	"time"

	"toolgate/budgets"
	"toolgate/internal/run"
)

// SetCost says in headers what the request has cost, and whether that leaves out a call without a price.
func (x *Exchange) SetCost(usd float64, unpriced bool) {
	if unpriced {
		x.Header().Set("X-Toolgate-Unpriced", "true")
	}
	x.Header().Set("X-Toolgate-Cost-Usd", strconv.FormatFloat(usd, 'f', -1, 64))
}

func (x *Exchange) setSession(id string) {
	if id != "" {
		x.Header().Set("X-Toolgate-Session", id)
	}
}

// rateLimitHeaders are OpenAI's, in canonical form: limit, remaining and reset.
var rateLimitHeaders = map[budgets.Unit][3]string{
	budgets.Requests: {"X-Ratelimit-Limit-Requests", "X-Ratelimit-Remaining-Requests", "X-Ratelimit-Reset-Requests"},
	budgets.Tokens:   {"X-Ratelimit-Limit-Tokens", "X-Ratelimit-Remaining-Tokens", "X-Ratelimit-Reset-Tokens"},
}

// SetRateLimits describes, for requests and for tokens, the budget with the least left.
func (x *Exchange) SetRateLimits(balances *run.Balances) {
	for unit, names := range rateLimitHeaders {
		var tightest *budgets.Balance
		for i, b := range balances.All {
			if b.Unit == unit && (tightest == nil || b.Remaining() < tightest.Remaining()) {
				tightest = &balances.All[i]
			}
		}
		if tightest == nil {
			continue
		}
		x.Header().Set(names[0], strconv.FormatInt(tightest.Amount, 10))
		x.Header().Set(names[1], strconv.FormatInt(max(tightest.Remaining(), 0), 10))
		if !tightest.ResetsAt.IsZero() {
			x.Header().Set(names[2], max(time.Until(tightest.ResetsAt), 0).Round(time.Millisecond).String())
		}
	}
}
