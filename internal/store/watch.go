package store

import (
	"context"
	"time"
)

// Watch calls refresh after each message on a topic, and at every interval
// besides, in case one was lost. Calls do not overlap. stop waits for the last.
func Watch(ctx context.Context, s Store, topic string, interval time.Duration, refresh func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	messages := s.Subscribe(ctx, topic)
	done := make(chan struct{})
	go func() {
		defer close(done)
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
			case _, open := <-messages:
				if !open {
					return
				}
				for range len(messages) {
					<-messages // one refresh serves them all
				}
			}
			refresh(ctx)
		}
	}()
	return func() {
		cancel()
		<-done
	}
}
