package app

import (
	"context"
	"time"

	"toolgate/budgets"
	"toolgate/internal/account"
	"toolgate/internal/activity"
	"toolgate/internal/alert"
	"toolgate/internal/config"
	"toolgate/internal/metrics"
	"toolgate/internal/tracing"
)

// lastExportTimeout keeps a dead collector from holding up the exit.
const lastExportTimeout = 5 * time.Second

// observeSpend has the ledger keep a row for each call, and raise alerts.
func (a *App) observeSpend(ctx context.Context) {
	a.stores.Ledger.KeepRows(account.Archive(a.stores.Blobs), a.log)
	alerter := alert.New(ctx, a.stores.Records, func() config.Alerts { return a.config.Load().Alerts }, a.log)
	a.stores.Ledger.Watch(alerter.Observe)
	a.onStop(alerter.Close)
}

// observe adds the metrics, the console's board and the traces to the readers of events.
func (a *App) observe(ctx context.Context, cfg *config.Config) error {
	a.observeSpend(ctx)
	a.metrics = metrics.New(metrics.Options{
		Version: a.version, Ping: a.stores.Records.Ping, Sandboxes: a.pool.Stats, Levels: a.guard.Levels,
		Approvals: a.pendingApprovals, Ledger: a.stores.Ledger, Accounts: a.accounts, TeamsOf: a.teamsOf,
	})
	a.activity = activity.New(a.stores.Records, a.masker, cfg.Sessions.TTL)
	a.onStop(a.activity.Close)
	a.events = append(a.events, a.metrics, a.activity)

	tracer, err := tracing.New(ctx, a.version, a.log)
	if tracer == nil {
		return err
	}
	a.events = append(a.events, tracer)
	a.onStop(func() {
		ctx, cancel := context.WithTimeout(context.Background(), lastExportTimeout)
		defer cancel()
		if err := tracer.Close(ctx); err != nil {
			a.log.Warn("the last traces were lost", "error", err)
		}
	})
	return nil
}

func (a *App) pendingApprovals(ctx context.Context) (int, error) {
	pending, err := a.control.Approvals(ctx)
	return len(pending), err
}

func (a *App) teamsOf(name string) []config.Team {
	if key := a.keys.Lookup(name); key != nil {
		return key.Teams
	}
	return nil
}

// accounts has each key and each team once.
func (a *App) accounts() []budgets.Account {
	if open := a.keys.OpenKey(); open != nil {
		return []budgets.Account{account.Of(open, "")}
	}
	var accounts []budgets.Account
	for _, info := range a.keys.List() {
		if info.Key != nil {
			own := account.Of(info.Key, "")
			own.Teams = nil
			accounts = append(accounts, own)
		}
	}
	for _, info := range a.keys.Teams() {
		accounts = append(accounts, account.OfTeam(info.Team))
	}
	return accounts
}
