package app

import (
	"context"

	"toolgate/internal/account"
)

// observeSpend has the ledger keep a row for each call.
func (a *App) observeSpend(_ context.Context) {
	a.stores.Ledger.KeepRows(account.Archive(a.stores.Blobs), a.log)
}
