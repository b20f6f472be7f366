// Package account puts a key's settings into the ledger's terms, and the
// ledger's balances into the API's.
package account

import (
	"time"

	"toolgate/budgets"
	"toolgate/internal/config"
)

// Of returns who pays for the requests that key makes for an end user, or for none.
func Of(key *config.Key, user string) budgets.Account {
	return budgets.Account{Key: key.Name, User: user, Limits: Limits(key.Profile), Concurrent: key.Profile.Limits.ConcurrentRequests}
}

// Limits returns a profile's budgets.
func Limits(profile *config.Profile) []budgets.Limit {
	limits := make([]budgets.Limit, len(profile.Budgets))
	for i, b := range profile.Budgets {
		limit := budgets.Limit{Per: budgets.Window(b.Per), EachUser: b.Each == "user"}
		switch {
		case b.Tokens > 0:
			limit.Unit, limit.Amount = budgets.Tokens, b.Tokens
		case b.Requests > 0:
			limit.Unit, limit.Amount = budgets.Requests, b.Requests
		default:
			limit.Unit, limit.Amount = budgets.USD, max(int64(budgets.Dollars(b.USD)), 1)
		}
		limits[i] = limit
	}
	return limits
}

// Catalogue returns the built-in prices and windows, with the configured ones on top.
func Catalogue(models []config.Model) *budgets.Catalogue {
	overrides := make([]budgets.Override, len(models))
	for i, m := range models {
		overrides[i] = budgets.Override{
			Name:            m.Name,
			Input:           m.InputUSDPerMTok,
			CachedInput:     m.CachedInputUSDPerMTok,
			Output:          m.OutputUSDPerMTok,
			ContextTokens:   m.ContextTokens,
			MaxOutputTokens: m.MaxOutputTokens,
		}
	}
	return budgets.NewCatalogue(overrides)
}

// A Balance is the state of one budget as the APIs show it, with money in dollars.
type Balance struct {
	Unit     budgets.Unit   `json:"unit"`
	Per      budgets.Window `json:"per"`
	Each     string         `json:"each,omitempty"`
	Limit    float64        `json:"limit"`
	Spent    float64        `json:"spent"`
	Held     float64        `json:"held"`
	ResetsAt *time.Time     `json:"resets_at"` // null for a total
}

// Describe converts the ledger's balances.
func Describe(balances []budgets.Balance) []Balance {
	described := make([]Balance, len(balances))
	for i, b := range balances {
		amount := func(n int64) float64 {
			if b.Unit == budgets.USD {
				return budgets.Money(n).Dollars()
			}
			return float64(n)
		}
		described[i] = Balance{Unit: b.Unit, Per: b.Per, Limit: amount(b.Amount), Spent: amount(b.Spent), Held: amount(b.Held)}
		if b.EachUser {
			described[i].Each = "user"
		}
		if !b.ResetsAt.IsZero() {
			described[i].ResetsAt = new(b.ResetsAt.UTC())
		}
	}
	return described
}
