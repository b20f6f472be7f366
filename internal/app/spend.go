package app

import (
	"context"

	"toolgate/internal/account"
	"toolgate/internal/alert"
	"toolgate/internal/config"
)

// observeSpend has the ledger keep a row for each call, and raise alerts.
func (a *App) observeSpend(ctx context.Context) {
	a.stores.Ledger.KeepRows(account.Archive(a.stores.Blobs), a.log)
	alerter := alert.New(ctx, a.stores.Records, func() config.Alerts { return a.config.Load().Alerts }, a.log)
	a.stores.Ledger.Watch(alerter.Observe)
	a.onStop(alerter.Close)
}
