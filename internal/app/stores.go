package app

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"toolgate/budgets"
	"toolgate/internal/blob"
	"toolgate/internal/capacity"
	"toolgate/internal/config"
	"toolgate/internal/disk"
	"toolgate/internal/object"
	"toolgate/internal/store"
)

// Stores are the places where the proxy keeps things.
type Stores struct {
	Records store.Store
	Ledger  *budgets.Ledger
	Blobs   blob.Store
	// Description names the store for people, without credentials.
	Description string

	closers
}

// OpenStores opens Redis or SQLite, and the blobs. It refuses those of a newer release.
func OpenStores(ctx context.Context, cfg *config.Config) (_ *Stores, err error) {
	s := &Stores{}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Close())
		}
	}()
	if err := os.MkdirAll(cfg.DataDir, 0o700); err != nil {
		return nil, fmt.Errorf("the data folder cannot be made; choose another with --data-dir: %w", err)
	}
	disk.NewBallast(cfg.DataDir).Release()
	if cfg.Redis != "" {
		err = s.openRedis(cfg.Redis)
	} else {
		err = s.openSQLite(cfg.DataDir)
	}
	if err != nil {
		return nil, err
	}
	s.onClose(s.Ledger.Close)
	if err := store.CheckFormat(ctx, s.Records); err != nil {
		return nil, fmt.Errorf("%s: %w", s.Description, err)
	}
	if s.Blobs, err = blob.Open(ctx, cfg.Blobs, cfg.DataDir); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Stores) openRedis(address string) error {
	client, err := store.DialRedis(address)
	if err != nil {
		return &config.Error{Place: "redis", Problem: "is not usable: " + err.Error()}
	}
	s.Records, s.Ledger, s.Description = store.NewRedis(client), budgets.NewRedis(client), "Redis at "+hostOf(address)
	s.onClose(s.Records.Close)
	return nil
}

// openSQLite gives the ledger a file of its own, so that money never waits for other writes.
func (s *Stores) openSQLite(dir string) error {
	records, err := store.OpenSQLite(filepath.Join(dir, "records.db"))
	if err != nil {
		return err
	}
	s.Records, s.Description = store.NewSQLite(records), "SQLite in "+dir
	s.onClose(s.Records.Close)

	ledger, err := store.OpenSQLite(filepath.Join(dir, "ledger.db"))
	if err != nil {
		return err
	}
	s.onClose(ledger.Close)
	s.Ledger, err = budgets.NewSQLite(ledger)
	return err
}

func (a *App) openStores(ctx context.Context, cfg *config.Config) (err error) {
	if a.stores, err = OpenStores(ctx, cfg); err != nil {
		return err
	}
	a.onClose(a.stores.Close)
	return nil
}

// openGuard puts the guard in front of the blobs, so that it counts what each key stores.
func (a *App) openGuard(ctx context.Context, cfg *config.Config) error {
	a.guard = capacity.New(capacity.Options{
		Records: a.stores.Records, Blobs: a.stores.Blobs, DataDir: cfg.DataDir, Shared: a.keys.Several, Log: a.log,
		Limit: func(name string) int64 {
			if key := a.keyNamed(name); key != nil {
				return int64(key.Profile.Limits.Storage)
			}
			return 0
		},
	})
	a.stores.Blobs = a.guard.Blobs()
	return nil
}

// openObjects also collects the files and responses that have expired.
func (a *App) openObjects(ctx context.Context, cfg *config.Config) error {
	a.objects = object.New(a.stores.Records, a.stores.Blobs)
	a.objects.Admit = a.guard.Admit
	a.onStop(store.Watch(ctx, a.stores.Records, "objects-due", min(time.Minute, cfg.Sessions.TTL), func(ctx context.Context) {
		if err := a.objects.Collect(ctx); err != nil && ctx.Err() == nil {
			a.log.WarnContext(ctx, "expired files and responses could not all be collected; trying again later", "error", err)
		}
	}))
	return nil
}
