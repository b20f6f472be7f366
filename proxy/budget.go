package proxy

import (
	"net/http"

	"toolgate/internal/account"
	"toolgate/internal/front"
)

// getBudget serves GET /v1/budget.
func (s *Server) getBudget(x *front.Exchange) error {
	if err := x.IdentifyUser(x.QueryParam("user")); err != nil {
		return err
	}
	balances, err := s.opts.Ledger.Balances(x.Ctx(), account.Of(x.Key, x.Scope.User))
	if err != nil {
		return err
	}
	return x.SendJSON(http.StatusOK, map[string]any{"key": x.Key.Name, "budgets": account.Describe(balances)})
}
