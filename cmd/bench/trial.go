package main

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// A trial is one contender under one load, and what that came to.
type trial struct {
	*contender
	load     load
	requests int // in each slice
	inFlight int

	cpu       []time.Duration // for each request, slice by slice
	latencies []time.Duration
	answers   []string
}

// race gives the trials a slice each in turn, starting with another one each
// time. A first slice warms up connections and heaps, and is not counted.
func (l *lab) race(ctx context.Context, trials ...*trial) error {
	for turn := range l.Slices + 1 {
		for i := range trials {
			t := trials[(turn+i)%len(trials)]
			if err := t.slice(ctx); err != nil {
				return err
			}
			if turn == 0 {
				t.cpu, t.latencies, t.answers = nil, nil, nil
			}
		}
	}
	return nil
}

func (t *trial) slice(ctx context.Context) error {
	before, err := cpuTime(t.pid)
	if err != nil {
		return err
	}
	latencies, answers := make([]time.Duration, t.requests), make([]string, t.requests)
	workers, ctx := errgroup.WithContext(ctx)
	for worker := range t.inFlight {
		workers.Go(func() (err error) {
			for i := worker; i < t.requests && err == nil; i += t.inFlight {
				began := time.Now()
				answers[i], err = t.ask(ctx, t.load)
				latencies[i] = time.Since(began)
			}
			return err
		})
	}
	if err := workers.Wait(); err != nil {
		return err
	}
	time.Sleep(20 * time.Millisecond) // Work that is put off until after the answer counts too.
	after, err := cpuTime(t.pid)
	t.cpu = append(t.cpu, (after-before)/time.Duration(t.requests))
	t.latencies, t.answers = append(t.latencies, latencies...), append(t.answers, answers...)
	return err
}

// cpuPerRequest is the mean, so that garbage collection counts in whichever slice it falls.
func (t *trial) cpuPerRequest() time.Duration {
	var total time.Duration
	for _, cpu := range t.cpu {
		total += cpu
	}
	return total / time.Duration(len(t.cpu))
}

// against returns t's CPU as a multiple of base's: over all, and in the best and the worst turn.
func (t *trial) against(base *trial) (mean, least, most float64) {
	ratios := make([]float64, len(t.cpu))
	for i := range ratios {
		ratios[i] = float64(t.cpu[i]) / float64(base.cpu[i])
	}
	return float64(t.cpuPerRequest()) / float64(base.cpuPerRequest()), slices.Min(ratios), slices.Max(ratios)
}

// percentile goes by the nearest rank.
func percentile(times []time.Duration, p int) time.Duration {
	return slices.Sorted(slices.Values(times))[(len(times)*p+99)/100-1]
}

// brief rounds to three digits.
func brief(d time.Duration) time.Duration {
	unit := time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit)
}
