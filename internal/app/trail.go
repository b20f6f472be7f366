package app

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"

	"toolgate/internal/event"
	"toolgate/internal/store"
)

// recorded makes a failure of the audit trail an outage like that of any other
// store, and logs when one begins and ends.
func recorded(trail event.Sink, log *slog.Logger) event.Sink {
	var failing atomic.Bool
	return event.SinkFunc(func(ctx context.Context, scope event.Scope, e event.Event) error {
		if e.Name() == "" {
			return nil
		}
		err := trail.Emit(ctx, scope, e)
		switch failed := err != nil; {
		case !failing.CompareAndSwap(!failed, failed):
		case failed:
			log.ErrorContext(ctx, "the audit trail cannot be written; no tool runs until it can", "error", err)
		default:
			log.InfoContext(ctx, "the audit trail can be written again")
		}
		if err != nil {
			return fmt.Errorf("%w: %w", store.ErrUnavailable, err)
		}
		return nil
	})
}
