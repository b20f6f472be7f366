package account

import (
	"fmt"
	"testing"

	"toolgate/budgets"
	"toolgate/internal/config"
)

func TestAnAccountHasItsUsersOwnBudgetsAndItsTeams(t *testing.T) {
	key := &config.Key{
		Name:    "app",
		Profile: &config.Profile{Budgets: []config.Budget{{USD: 20, Per: "day"}, {Tokens: 100, Per: "hour", Each: "user"}}},
		Users:   map[string][]config.Budget{"ann": {{Requests: 5, Per: "minute", Each: "user"}}},
		Teams:   []config.Team{{Name: "data", Budgets: []config.Budget{{USD: 1e-12, Per: "total"}}}},
	}
	for user, want := range map[string]string{
		"bob": "[$20.00 per day 100 tokens per hour for each user $0.000000001 in total]",
		"ann": "[$20.00 per day 5 requests per minute for each user $0.000000001 in total]",
	} {
		if got := fmt.Sprint(Of(key, user).AllLimits()); got != want {
			t.Errorf("%s has %s, want %s", user, got, want)
		}
	}
}

func TestBalancesAreDescribedInDollars(t *testing.T) {
	limit := budgets.Limit{Unit: budgets.USD, Per: budgets.Total, Amount: int64(2 * budgets.Dollar), EachUser: true}
	got := Describe([]budgets.Balance{{Limit: limit, Spent: int64(budgets.Dollar / 4), Held: int64(budgets.Dollar / 2)}})[0]
	if want := (Balance{Unit: "usd", Per: "total", Each: "user", Limit: 2, Spent: 0.25, Held: 0.5}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
