package proxy

import (
	"net/http"
	"slices"
	"strconv"
	"time"

	"toolgate/budgets"
	"toolgate/internal/account"
)

// getBudget serves GET /v1/budget.
func (s *Server) getBudget(x *exchange) error {
	if err := x.identifyUser(x.QueryParam("user")); err != nil {
		return err
	}
	balances, err := s.opts.Ledger.Balances(x.ctx(), account.Of(x.key, x.scope.User))
	if err != nil {
		return err
	}
	return x.sendJSON(http.StatusOK, map[string]any{"key": x.key.Name, "budgets": account.Describe(balances)})
}

// screen refuses the fields of a request that would get round the key's budgets or its list of models.
func (x *exchange) screen(field func(name string) []byte) error {
	return budgets.Screen(field, account.Limits(x.key.Profile), !slices.Contains(x.key.Profile.Models, "*"))
}

// rateLimitHeaders are OpenAI's, in canonical form: limit, remaining and reset.
var rateLimitHeaders = map[budgets.Unit][3]string{
	budgets.Requests: {"X-Ratelimit-Limit-Requests", "X-Ratelimit-Remaining-Requests", "X-Ratelimit-Reset-Requests"},
	budgets.Tokens:   {"X-Ratelimit-Limit-Tokens", "X-Ratelimit-Remaining-Tokens", "X-Ratelimit-Reset-Tokens"},
}

// setRateLimits describes, for requests and for tokens, the budget with the least left.
func (x *exchange) setRateLimits(balances []budgets.Balance) {
	for unit, names := range rateLimitHeaders {
		var tightest *budgets.Balance
		for i, b := range balances {
			if b.Unit == unit && (tightest == nil || b.Remaining() < tightest.Remaining()) {
				tightest = &balances[i]
			}
		}
		if tightest == nil {
			continue
		}
		x.unlessBegun(func() {
			x.header().Set(names[0], strconv.FormatInt(tightest.Amount, 10))
			x.header().Set(names[1], strconv.FormatInt(max(tightest.Remaining(), 0), 10))
			if !tightest.ResetsAt.IsZero() {
				x.header().Set(names[2], max(time.Until(tightest.ResetsAt), 0).Round(time.Millisecond).String())
			}
		})
	}
}
