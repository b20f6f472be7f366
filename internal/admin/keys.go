package admin

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"toolgate/budgets"
	"toolgate/internal/account"
	"toolgate/internal/admin/adminclient"
	"toolgate/internal/event"
	"toolgate/internal/keys"
)

func (s server) listKeys(c echo.Context) error {
	ctx := c.Request().Context()
	if err := s.Keys.Refresh(ctx); err != nil {
		return err
	}
	search := strings.ToLower(c.QueryParam("search"))
	matches := slices.DeleteFunc(s.Keys.List(), func(k keys.Info) bool { return !strings.Contains(strings.ToLower(k.Name), search) })
	found, err := paginate(c, matches, func(k keys.Info) string { return k.Name })
	if err != nil {
		return err
	}
	described, err := s.describe(ctx, found.Data...)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, page[adminclient.Key]{described, found.Next})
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
	described, err := s.describe(ctx, info)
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
	if err := s.Keys.Revoke(c.Request().Context(), name); err != nil {
		return err
	}
	s.recordDone(c, "revoke_key", name, event.Scope{Key: name})
	return c.JSON(http.StatusOK, echo.Map{"name": name, "revoked": true})
}

func (s server) keyChanged(c echo.Context, action string, status int, info keys.Info, secret string) error {
	s.recordDone(c, action, info.Name, event.Scope{Key: info.Name})
	described, _ := s.describe(c.Request().Context(), info) // the secret must get out, even without the balances
	described[0].Secret = secret
	return c.JSON(status, described[0])
}

// describe returns all but the budgets if it fails.
func (s server) describe(ctx context.Context, infos ...keys.Info) ([]adminclient.Key, error) {
	described, accounts := make([]adminclient.Key, len(infos)), make([]budgets.Account, len(infos))
	paused := s.Control.Paused().Keys
	for i, info := range infos {
		key := adminclient.Key{Name: info.Name, Source: "api", Fields: info.Fields, CreatedAt: info.Created}
		_, key.Paused = slices.BinarySearch(paused, info.Name)
		if info.FromFile {
			key.Source = "file"
		}
		if info.Problem != nil {
			key.Problem = info.Problem.Error()
		}
		if info.Key != nil {
			key.Profile, key.ExpiresAt, accounts[i] = info.Key.ProfileName, info.Key.ExpiresAt, account.Of(info.Key, "")
		}
		described[i] = key
	}
	balances, err := s.Ledger.AllBalances(ctx, accounts)
	for i := range balances {
		described[i].Budgets = account.Describe(balances[i])
	}
	return described, err
}
