package control

import (
	"context"
	"time"

	"toolgate/internal/retry"
)

// deliveryPatience is several polls of a replica that has missed the announcement.
const deliveryPatience = 3 * time.Second

// Delivered waits until the call that asked has taken a decision up, and reports
// false if that does not happen soon: its replica may have died.
func (c *Control) Delivered(ctx context.Context, id string) bool {
	ctx, cancel := context.WithTimeout(ctx, deliveryPatience)
	defer cancel()
	for pause := (retry.Backoff{First: 4 * time.Millisecond, Max: pollInterval}); pause.Wait(ctx) == nil; {
		if states, err := c.store.Get(ctx, "", stateName(id)); err == nil && states[0] == nil {
			return true
		}
	}
	return false
}
