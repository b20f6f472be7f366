package run

import (
	"context"
	"fmt"
	"sync"
	"time"

	"toolgate/budgets"
	"toolgate/internal/config"
)

// admitOnce refuses a new Idempotency-Key, whose run is kept for a day, if there
// is no room for that. One that has its run already needs none.
func (r *Run) admitOnce(ctx context.Context) error {
	refusal := r.runner.onces.check(r.req.Key, time.Now())
	if refusal == nil {
		refusal = r.runner.Sessions.Admit(ctx, r.scope.Key, 0)
	}
	if refusal == nil {
		return nil
	}
	if recorded, err := r.isRecorded(ctx); recorded || err != nil {
		return err
	}
	return refusal
}

// isRecorded reports whether the request's Idempotency-Key has its run already.
// The error is ErrMismatch if that is another request's.
func (r *Run) isRecorded(ctx context.Context) (bool, error) {
	records, err := r.runner.load(ctx, r.scope.Key, r.id)
	switch {
	case err != nil || records[0] == nil:
		return false, err
	case records[0].Request != r.requestHash():
		return false, ErrMismatch
	}
	return true, nil
}

// onceCounts are how many runs with an Idempotency-Key each key has left in the
// store this UTC day. The limit on them guards the store and not money, so each
// replica counts for itself, and no request waits for a shared counter.
type onceCounts struct {
	mu     sync.Mutex
	dayEnd time.Time
	byKey  map[string]int
}

func (c *onceCounts) add(key string, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !now.Before(c.dayEnd) {
		c.dayEnd, c.byKey = now.Truncate(24*time.Hour).Add(24*time.Hour), map[string]int{}
	}
	c.byKey[key]++
}

func (c *onceCounts) check(key *config.Key, now time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	limit := key.Profile.Limits.IdempotencyKeys
	if limit == 0 || !now.Before(c.dayEnd) || c.byKey[key.Name] < limit {
		return nil
	}
	return &budgets.RateLimitError{
		Reason:     fmt.Sprintf("this key has used its %d Idempotency-Keys for today (limits.idempotency_keys), and only requests without one are served", limit),
		RetryAfter: c.dayEnd.Sub(now).Truncate(time.Second) + time.Second,
	}
}
