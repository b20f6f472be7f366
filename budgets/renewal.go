package budgets

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"
)

// A lease survives two missed renewals.
const (
	leaseTerm  = 35 * time.Second
	renewEvery = 10 * time.Second
)

// batchSize is the most leases, tallies or keys in one step.
const batchSize = 500

// liveLeases are those that this process keeps from lapsing.
type liveLeases struct {
	mu  sync.Mutex
	set map[*lease]struct{}
}

func (v *liveLeases) add(leases []*lease) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.set == nil {
		v.set = map[*lease]struct{}{}
	}
	for _, l := range leases {
		v.set[l] = struct{}{}
	}
}

func (v *liveLeases) remove(l *lease) {
	v.mu.Lock()
	defer v.mu.Unlock()
	delete(v.set, l)
}

func (v *liveLeases) all() []*lease {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.Collect(maps.Keys(v.set))
}

func (l *Ledger) renew(ctx context.Context) error {
	var errs []error
	for leases := range slices.Chunk(l.live.all(), batchSize) {
		ctx, cancel := context.WithTimeout(ctx, l.timeout)
		errs = append(errs, l.book.renew(ctx, l.now(), leases))
		cancel()
	}
	return errors.Join(errs...)
}

// reap charges the keys' overdue leases as held. It runs only when the answer
// matters, on a refusal or a reading: until then a dead hold that counts as
// held does the same job as one that counts as spent.
func (l *Ledger) reap(ctx context.Context, keys ...string) error {
	for now := l.now(); ; {
		overdue, err := l.book.overdue(ctx, now, keys)
		if err != nil {
			return err
		}
		for _, dead := range overdue {
			_, _, err := l.book.move(l.step(), now, dead.lapse())
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return err
			}
		}
		if len(overdue) < lapsedBatch {
			return nil
		}
	}
}
