package app

import (
	"cmp"
	"context"
	"slices"

	"toolgate/internal/admin"
	"toolgate/internal/config"
	"toolgate/internal/tools/memory"
)

// openAdmin sets what the admin listener serves.
func (a *App) openAdmin(_ context.Context, cfg *config.Config) error {
	token, err := admin.Token(cfg)
	if err != nil {
		return err
	}
	a.secrets = append(a.secrets, token)
	a.masker.Replace(slices.Concat(cfg.Secrets(), a.secrets))
	a.admin = admin.New(admin.Options{
		APIURL: a.apiURL, Activity: a.activity, Records: a.stores.Records,
		Token: token, Tokens: func() []config.AdminToken { return a.config.Load().Admin.Tokens },
		Version: a.version, Keys: a.keys, Control: a.control, Sessions: a.sessions, Ledger: a.stores.Ledger, Prices: a.prices,
		Pool: a.pool, Guard: a.guard, Notes: memory.NewNotes(a.stores.Records), Events: a.events, Log: a.log, Health: a.health(), Metrics: a.metrics.Handler(),
	})
	return nil
}

func (a *App) apiURL() string {
	return cmp.Or(a.config.Load().PublicURL, "http://"+a.apiListener.Addr().String())
}
