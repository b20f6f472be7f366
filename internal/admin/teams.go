package admin

import (
	"context"
	"net/http"
	"slices"

	"github.com/labstack/echo/v4"

	"toolgate/budgets"
	"toolgate/internal/account"
	"toolgate/internal/admin/adminclient"
	"toolgate/internal/event"
	"toolgate/internal/keys"
)

func (s server) listTeams(c echo.Context) error {
	ctx := c.Request().Context()
	if err := s.Keys.Refresh(ctx); err != nil {
		return err
	}
	matches := slices.DeleteFunc(s.Keys.Teams(), func(t keys.TeamInfo) bool { return !searched(c, t.Name) })
	found, err := paginate(c, matches, func(t keys.TeamInfo) string { return t.Name })
	if err != nil {
		return err
	}
	described, err := s.describeTeams(ctx, found.Data...)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, page[adminclient.Team]{described, found.Next})
}

func (s server) knownTeam(c echo.Context) (keys.TeamInfo, error) {
	if err := s.Keys.Refresh(c.Request().Context()); err != nil {
		return keys.TeamInfo{}, err
	}
	return s.Keys.Team(param(c, "name"))
}

func (s server) getTeam(c echo.Context) error {
	info, err := s.knownTeam(c)
	if err != nil {
		return err
	}
	described, err := s.describeTeams(c.Request().Context(), info)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, described[0])
}

func (s server) createTeam(c echo.Context) error {
	return s.changeTeam(c, "create_team", http.StatusCreated, s.Keys.CreateTeam)
}

func (s server) updateTeam(c echo.Context) error {
	return s.changeTeam(c, "update_team", http.StatusOK, func(ctx context.Context, fields map[string]any) (keys.TeamInfo, error) {
		return s.Keys.UpdateTeam(ctx, param(c, "name"), fields)
	})
}

func (s server) changeTeam(c echo.Context, action string, status int, change func(context.Context, map[string]any) (keys.TeamInfo, error)) error {
	var fields map[string]any
	if err := readJSON(c, &fields); err != nil {
		return err
	}
	info, err := change(c.Request().Context(), fields)
	if err != nil {
		return err
	}
	s.recordDone(c, action, info.Name, event.Scope{})
	described, _ := s.describeTeams(c.Request().Context(), info) // the change is made, with the balances or without
	return c.JSON(status, described[0])
}

func (s server) deleteTeam(c echo.Context) error {
	name := param(c, "name")
	if err := s.Keys.DeleteTeam(c.Request().Context(), name); err != nil {
		return err
	}
	s.recordDone(c, "delete_team", name, event.Scope{})
	return c.JSON(http.StatusOK, echo.Map{"name": name, "deleted": true})
}

// describeTeams returns all but the budgets if it fails.
func (s server) describeTeams(ctx context.Context, infos ...keys.TeamInfo) ([]adminclient.Team, error) {
	members := map[string]int{}
	for _, info := range s.Keys.List() {
		if info.Key != nil && len(info.Key.Teams) > 0 {
			members[info.Key.Teams[0].Name]++
		}
	}
	described, accounts := make([]adminclient.Team, len(infos)), make([]budgets.Account, len(infos))
	for i, info := range infos {
		described[i] = adminclient.Team{
			Name: info.Name, Parent: info.Parent, Source: sourceOf(info.FromFile), Keys: members[info.Name],
			CreatedAt: info.Created, Problem: textOf(info.Problem), Fields: info.Fields,
		}
		accounts[i] = account.OfTeam(info.Team)
	}
	balances, err := s.Ledger.AllBalances(ctx, accounts)
	for i := range balances {
		described[i].Budgets = account.Describe(balances[i])
	}
	return described, err
}
