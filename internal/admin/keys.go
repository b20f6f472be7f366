package admin

import (
	"maps"
	"net/http"
	"slices"

	"github.com/labstack/echo/v4"

	"toolgate/budgets"
	"toolgate/internal/account"
	"toolgate/internal/admin/adminclient"
	"toolgate/internal/chat"
	"toolgate/internal/config"
	"toolgate/internal/event"
	"toolgate/internal/keys"
)

func (s server) listKeys(c echo.Context) error {
	ctx := c.Request().Context()
	if err := s.Keys.Refresh(ctx); err != nil {
		return err
	}
	team := c.QueryParam("team")
	matches := slices.DeleteFunc(s.Keys.List(), func(k keys.Info) bool {
		return !searched(c, k.Name) || team != "" && !inTeam(k, team)
	})
	found, err := paginate(c, matches, func(k keys.Info) string { return k.Name })
	if err != nil {
		return err
	}
	described, err := s.describe(c, found.Data...)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, page[adminclient.Key]{described, found.Next})
}

// A profile is what a key starts from, as far as money goes.
type profile struct {
	Name    string            `json:"name"`
	Budgets []account.Balance `json:"budgets"` // with nothing spent
}

func (s server) listProfiles(c echo.Context) error {
	var profiles []profile
	all := s.Keys.Profiles()
	for _, name := range slices.Sorted(maps.Keys(all)) {
		var unspent []budgets.Balance
		for _, limit := range account.Limits(all[name]) {
			unspent = append(unspent, budgets.Balance{Limit: limit})
		}
		profiles = append(profiles, profile{name, account.Describe(unspent)})
	}
	return c.JSON(http.StatusOK, page[profile]{Data: profiles})
}

func inTeam(k keys.Info, name string) bool {
	return k.Key != nil && slices.ContainsFunc(k.Key.Teams, func(t config.Team) bool { return t.Name == name })
}

func (s server) getKey(c echo.Context) error {
	ctx := c.Request().Context()
	if err := s.Keys.Refresh(ctx); err != nil {
		return err
	}
	info, err := s.Keys.Describe(param(c, "name"))
	if err != nil {
		return err
	}
	described, err := s.describe(c, info)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, described[0])
}

func (s server) createKey(c echo.Context) error {
	var fields map[string]any
	if err := readJSON(c, &fields); err != nil {
		return err
	}
	info, secret, err := s.Keys.Create(c.Request().Context(), fields)
	if err != nil {
		return err
	}
	return s.keyChanged(c, "create_key", http.StatusCreated, info, secret)
}

func (s server) updateKey(c echo.Context) error {
	var fields map[string]any
	if err := readJSON(c, &fields); err != nil {
		return err
	}
	info, err := s.Keys.Update(c.Request().Context(), param(c, "name"), fields)
	if err != nil {
		return err
	}
	return s.keyChanged(c, "update_key", http.StatusOK, info, "")
}

func (s server) rotateKey(c echo.Context) error {
	info, secret, err := s.Keys.Rotate(c.Request().Context(), param(c, "name"))
	if err != nil {
		return err
	}
	return s.keyChanged(c, "rotate_key", http.StatusOK, info, secret)
}

func (s server) revokeKey(c echo.Context) error {
	name := param(c, "name")
	switch c.QueryParam("purge") {
	case "true":
		return s.purgeKey(c, name)
	case "", "false":
	default:
		return chat.Invalid("purge", "purge must be true or false")
	}
	if err := s.Keys.Revoke(c.Request().Context(), name); err != nil {
		return err
	}
	s.recordDone(c, "revoke_key", name, event.Scope{Key: name})
	return c.JSON(http.StatusOK, echo.Map{"name": name, "revoked": true})
}

func (s server) keyChanged(c echo.Context, action string, status int, info keys.Info, secret string) error {
	s.recordDone(c, action, info.Name, event.Scope{Key: info.Name})
	described, _ := s.describe(c, info) // the secret must get out, even without the balances
	described[0].Secret = secret
	return c.JSON(status, described[0])
}

// describe returns all but the budgets if it fails.
func (s server) describe(c echo.Context, infos ...keys.Info) ([]adminclient.Key, error) {
	described, accounts := make([]adminclient.Key, len(infos)), make([]budgets.Account, len(infos))
	paused := s.Control.Paused().Keys
	for i, info := range infos {
		key := adminclient.Key{Name: info.Name, Source: sourceOf(info.FromFile), Problem: textOf(info.Problem), CreatedAt: info.Created}
		_, key.Paused = slices.BinarySearch(paused, info.Name)
		key.Fields = actorOf(c).readable(info.Fields)
		if info.Key != nil {
			key.Profile, key.ExpiresAt, key.Labels = info.Key.ProfileName, info.Key.ExpiresAt, info.Key.Labels
			accounts[i] = account.Of(info.Key, "")
			if teams := accounts[i].Teams; len(teams) > 0 {
				key.Team, accounts[i].Teams = teams[0].Name, nil
			}
		}
		described[i] = key
	}
	balances, err := s.Ledger.AllBalances(c.Request().Context(), accounts)
	for i := range balances {
		described[i].Budgets = account.Describe(balances[i])
	}
	return described, err
}

func sourceOf(fromFile bool) string {
	if fromFile {
		return "file"
	}
	return "api"
}

func textOf(problem error) string {
	if problem == nil {
		return ""
	}
	return problem.Error()
}
