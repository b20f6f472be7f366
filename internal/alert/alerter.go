package alert

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"toolgate/budgets"
	"toolgate/internal/config"
	"toolgate/internal/store"
)

const (
	pollInterval = 500 * time.Millisecond
	maxNoted     = 100_000 // occasions in memory; one that is forgotten is only offered to the store again
	topic        = "alerts"
)

// An Alerter is one replica's part in raising and delivering alerts.
type Alerter struct {
	settings func() config.Alerts
	outbox   *outbox
	stops    []func()

	mu     sync.Mutex
	seen   map[occasion]bool
	unsent map[occasion]message // not yet in the store
}

// New returns an alerter that works until Close. It asks for the settings each
// time, and leaves the store alone while they name no URL.
func New(ctx context.Context, s store.Store, settings func() config.Alerts, log *slog.Logger) *Alerter {
	a := &Alerter{settings: settings, outbox: newOutbox(s, log), seen: map[occasion]bool{}, unsent: map[occasion]message{}}
	// Two workers, so that a slow receiver does not keep alerts from being stored.
	a.stops = []func(){
		store.Watch(ctx, s, topic, pollInterval, a.store),
		store.Watch(ctx, s, topic, pollInterval, func(ctx context.Context) {
			if to := settings(); to.URL != "" {
				a.outbox.deliverDue(ctx, to)
			}
		}),
	}
	return a
}

// Close waits for a delivery under way, and leaves the rest in the store.
func (a *Alerter) Close() {
	for _, stop := range a.stops {
		stop()
	}
	ctx, cancel := context.WithTimeout(context.Background(), sendTimeout)
	defer cancel()
	a.store(ctx)
}

// Observe notes the thresholds that a budget has reached. It does no I/O.
func (a *Alerter) Observe(r budgets.Reading) {
	settings := a.settings()
	if settings.URL == "" {
		return
	}
	for _, threshold := range settings.Thresholds() {
		if r.UsedUp || spentShare(r.Balance) >= threshold {
			a.note(occasionOf(r, threshold), r)
		}
	}
}

func (a *Alerter) note(o occasion, r budgets.Reading) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.seen[o] || len(a.unsent) >= maxNoted {
		return
	}
	if len(a.seen) >= maxNoted {
		clear(a.seen)
	}
	a.seen[o], a.unsent[o] = true, o.message(r, time.Now())
}

// store puts what was noted into the outbox. What the store does not take waits for the next call.
func (a *Alerter) store(ctx context.Context) {
	a.mu.Lock()
	unsent := maps.Clone(a.unsent)
	a.mu.Unlock()
	lowestFirst := func(x, y occasion) int { return cmp.Compare(x.threshold, y.threshold) }
	for _, o := range slices.SortedFunc(maps.Keys(unsent), lowestFirst) {
		if a.outbox.add(ctx, o.id(), unsent[o]) != nil {
			return
		}
		a.mu.Lock()
		delete(a.unsent, o)
		a.mu.Unlock()
	}
}
