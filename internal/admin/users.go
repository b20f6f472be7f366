package admin

import (
	"maps"
	"net/http"
	"slices"

	"github.com/labstack/echo/v4"

	"toolgate/budgets"
	"toolgate/internal/account"
)

// An endUser is one that a key has served, or has budgets for.
type endUser struct {
	User      string            `json:"user"`
	Name      string            `json:"user_name,omitempty"`
	Own       bool              `json:"own_budgets"` // the key lists it under users
	Calls     int64             `json:"calls"`
	Unpriced  int64             `json:"unpriced_calls,omitempty"`
	Cost      dollars           `json:"cost_usd"`
	Estimated dollars           `json:"estimated_usd"`
	Budgets   []account.Balance `json:"budgets"` // those for each user
}

func (s server) listUsers(c echo.Context) error {
	ctx := c.Request().Context()
	key, err := s.payingKey(c)
	if err != nil {
		return err
	}
	query, err := readQuery(c, "search", "limit", "after")
	if err != nil {
		return err
	}
	query.Where["key"] = key.Name
	sums, err := s.Ledger.SumBy(ctx, query, "user")
	if err != nil {
		return err
	}
	spent := map[string]budgets.Sum{}
	for name := range key.Users {
		spent[name] = budgets.Sum{}
	}
	for _, sum := range sums {
		spent[sum.Values[0]] = sum
	}
	only, filtered := query.Where["user"]
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(spent)), func(name string) bool {
		return name == "" || filtered && name != only || !searched(c, name)
	})
	found, err := paginate(c, names, func(name string) string { return cursorOf(name) })
	if err != nil {
		return err
	}

	accounts := make([]budgets.Account, len(found.Data))
	for i, name := range found.Data {
		accounts[i] = account.Of(key, name)
	}
	balances, err := s.Ledger.AllBalances(ctx, accounts)
	if err != nil {
		return err
	}
	nameOf := s.userNames(ctx)
	users := make([]endUser, len(found.Data))
	for i, name := range found.Data {
		sum, own := spent[name], key.Users[name] != nil
		users[i] = endUser{
			User: name, Name: nameOf(key.Name, name), Own: own, Calls: sum.Calls, Unpriced: sum.Unpriced, Cost: dollars(sum.Cost), Estimated: dollars(sum.Estimated),
			Budgets: account.Describe(slices.DeleteFunc(balances[i], func(b budgets.Balance) bool { return !b.EachUser })),
		}
	}
	return c.JSON(http.StatusOK, page[endUser]{users, found.Next})
}
