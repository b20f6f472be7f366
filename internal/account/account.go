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
	return budgets.Account{
		Key: key.Name, User: user, Limits: limits(key.BudgetsOf(user)), Concurrent: key.Profile.Limits.ConcurrentRequests,
		Teams: teams(key.Teams...), Labels: key.Labels,
	}
}

// OfTeam returns an account that has only a team's own budgets, to read or to credit.
func OfTeam(team config.Team) budgets.Account { return budgets.Account{Teams: teams(team)} }

func teams(configured ...config.Team) []budgets.Team {
	teams := make([]budgets.Team, len(configured))
	for i, team := range configured {
		teams[i] = budgets.Team{Name: team.Name, Limits: limits(team.Budgets)}
	}
	return teams
}

// Limits returns a profile's budgets.
func Limits(profile *config.Profile) []budgets.Limit { return limits(profile.Budgets) }

func limits(configured []config.Budget) []budgets.Limit {
	limits := make([]budgets.Limit, len(configured))
	for i, b := range configured {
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

// A Balance is the state of one budget as the APIs show it, with money in dollars.
type Balance struct {
	Team     string         `json:"team,omitempty"`
	Unit     budgets.Unit   `json:"unit"`
	Per      budgets.Window `json:"per"`
	Each     string         `json:"each,omitempty"`
	Limit    float64        `json:"limit"`
	Credit   float64        `json:"credit,omitempty"` // the part of Limit that is for this window alone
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
		described[i] = Balance{
			Team: b.Team, Unit: b.Unit, Per: b.Per, Limit: amount(b.Amount), Credit: amount(b.Credit), Spent: amount(b.Spent), Held: amount(b.Held),
		}
		if b.EachUser {
			described[i].Each = "user"
		}
		if !b.ResetsAt.IsZero() {
			described[i].ResetsAt = new(b.ResetsAt.UTC())
		}
	}
	return described
}
