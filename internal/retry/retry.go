// Package retry paces whatever is tried again.
package retry

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"
)

// A Backoff gives pauses that double from First up to Max. Each is cut by a
// random part of up to half, so that those who failed together come back apart.
type Backoff struct {
	First, Max time.Duration

	last time.Duration
}

// Next returns the length of the next pause.
func (b *Backoff) Next() time.Duration {
	b.last = min(max(2*b.last, b.First), b.Max)
	return b.last - rand.N(b.last/2+1)
}

// Wait sleeps through the next pause.
func (b *Backoff) Wait(ctx context.Context) error { return Sleep(ctx, b.Next()) }

// Reset makes the next pause the first again.
func (b *Backoff) Reset() { b.last = 0 }

// Sleep returns nil after d, or the context's cause as soon as it ends.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Every calls work at each interval. stop cancels a call under way, and waits for it.
func Every(interval time.Duration, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var worker sync.WaitGroup
	worker.Go(func() {
		for ticks := time.Tick(interval); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
				work(ctx)
			}
		}
	})
	return func() {
		cancel()
		worker.Wait()
	}
}
