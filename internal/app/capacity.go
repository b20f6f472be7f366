package app

import (
	"context"
	"errors"
	"time"

	"toolgate/internal/capacity"
	"toolgate/internal/config"
	"toolgate/internal/object"
	"toolgate/internal/store"
)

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
	a.objects = object.New(a.stores.Records, a.stores.Blobs)
	a.objects.Admit = a.guard.Admit
	a.onStop(store.Watch(ctx, a.stores.Records, "objects-due", min(time.Minute, cfg.Sessions.TTL), func(ctx context.Context) {
		if err := a.objects.Collect(ctx); err != nil && ctx.Err() == nil {
			a.log.WarnContext(ctx, "expired files and responses could not all be collected; trying again later", "error", err)
		}
	}))
	return nil
}

// noteStart stamps the store and writes the trail's first line. It comes last, so
// that a start which fails does not shut out the older release. A full disk does
// not stop it, or nobody could make room.
func (a *App) noteStart(ctx context.Context, cfg *config.Config) error {
	for _, err := range []error{store.StampFormat(ctx, a.stores.Records), a.announce(ctx, cfg, false)} {
		if errors.Is(err, store.ErrUnavailable) {
			a.log.WarnContext(ctx, "the start could not be recorded", "error", err)
		} else if err != nil {
			return err
		}
	}
	return nil
}
