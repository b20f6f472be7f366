package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync/atomic"

	"toolgate/internal/audit"
	"toolgate/internal/config"
	"toolgate/internal/event"
	"toolgate/internal/isolation"
	"toolgate/internal/logging"
	"toolgate/internal/store"
)

func (a *App) openTrail(_ context.Context, cfg *config.Config) error {
	trail, err := audit.Open(filepath.Join(cfg.DataDir, "audit"), cfg.Audit, a.masker)
	if err != nil {
		return err
	}
	a.onClose(trail.Close)
	a.events = append(a.events, recorded(trail, a.log), logging.Requests{Log: a.log, LevelOf: a.logLevelOf})
	return nil
}

// recorded makes a failure of the audit trail an outage like that of any other
// store, and logs when one begins and ends.
func recorded(trail event.Sink, log *slog.Logger) event.Sink {
	var failing atomic.Bool
	return event.SinkFunc(func(ctx context.Context, scope event.Scope, e event.Event) error {
		if e.Name() == "" {
			return nil
		}
		err := trail.Emit(ctx, scope, e)
		failed := err != nil
		changed := failing.CompareAndSwap(!failed, failed)
		switch {
		case changed && failed:
			log.ErrorContext(ctx, "the audit trail cannot be written; no tool runs until it can", "error", err)
		case changed:
			log.InfoContext(ctx, "the audit trail can be written again")
		}
		if err != nil {
			return fmt.Errorf("%w: %w", store.ErrUnavailable, err)
		}
		return nil
	})
}

// noteStart stamps the store and writes the trail's first line. It comes last, so
// that a start which fails does not shut out the older release. A full disk does
// not stop it, or nobody could make room.
func (a *App) noteStart(ctx context.Context, cfg *config.Config) error {
	for _, err := range []error{store.StampFormat(ctx, a.stores.Records), a.noteSettings(ctx, cfg, false)} {
		if errors.Is(err, store.ErrUnavailable) {
			a.log.WarnContext(ctx, "the start could not be recorded", "error", err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// noteSettings records which settings are in force.
func (a *App) noteSettings(ctx context.Context, cfg *config.Config, reload bool) error {
	return a.events.Emit(ctx, event.Scope{}, event.Config{
		Version: a.version, File: cfg.File, SHA256: cfg.SHA256, Sandbox: isolation.Describe(a.pool.Info()), Reload: reload,
	})
}
