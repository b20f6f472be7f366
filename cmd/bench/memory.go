package main

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/errgroup"
)

func (l *lab) idle(ctx context.Context) error {
	contenders, err := l.lineUp(ctx, redis, sqlite)
	if err != nil {
		return err
	}
	time.Sleep(2 * time.Second) // for the pool to fill
	l.row("\tresident\tof which heap, stacks and data")
	for _, c := range contenders {
		if c.pid == 0 {
			continue
		}
		resident, err := residentMB(c.pid)
		if err != nil {
			return err
		}
		private, err := privateMB(c.pid)
		if err != nil {
			return err
		}
		l.row("%s\t%.1f MB\t%.1f MB", c.name, resident, private)
	}
	return nil
}

func (l *lab) streams(ctx context.Context) error {
	contenders, err := l.lineUp(ctx, redis)
	if err != nil {
		return err
	}
	l.row("\tbefore\twith %d open\teach", l.Streams)
	for _, c := range contenders {
		if c.pid == 0 {
			continue
		}
		before, err := residentMB(c.pid)
		if err != nil {
			return err
		}
		during, err := l.holdStreams(ctx, c)
		if err != nil {
			return err
		}
		l.row("%s\t%.1f MB\t%.1f MB\t%.1f KB", c.name, before, during, (during-before)*1000/float64(l.Streams))
	}
	return nil
}

// holdStreams opens streams a few at a time, reads the memory while all are open, and lets them finish.
func (l *lab) holdStreams(ctx context.Context, c *contender) (float64, error) {
	defer client.CloseIdleConnections()
	streams, ctx := errgroup.WithContext(ctx)
	opening := make(chan struct{}, l.Concurrency)
	held := newLoad(order{kind: hold}, 1000, 1)
	held.started = func() { <-opening }
	// The last turns of the loop only wait for the last streams to open.
	for i := range l.Streams + cap(opening) {
		select {
		case opening <- struct{}{}:
		case <-ctx.Done():
			return 0, cmp.Or(streams.Wait(), context.Cause(ctx))
		}
		if i < l.Streams {
			streams.Go(func() error { _, err := c.ask(ctx, held); return err })
		}
	}
	var resident float64
	streams.Go(func() (err error) {
		if resident, err = residentMB(c.pid); err == nil {
			_, err = get(ctx, l.mock+"/release", "")
		}
		return err
	})
	err := streams.Wait()
	return resident, err
}
