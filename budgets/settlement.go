package budgets

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// A settlement ends a lease.
type settlement struct {
	lease   *lease
	outcome outcome
}

func (l *Ledger) settle(s settlement) {
	l.settleBy(time.Now().Add(l.timeout), s)
}

// settleBy writes s now, and returns the counters after it, or else leaves it to the backlog.
func (l *Ledger) settleBy(deadline time.Time, s settlement) ([]counter, bool) {
	l.live.remove(s.lease)
	if time.Now().After(deadline) {
		l.backlog.push(s)
		return nil, false
	}
	counters, applied, err := l.write(s)
	if err != nil {
		l.backlog.push(s)
	}
	return counters, applied
}

// write applies s to its lease, whether that is open or has lapsed meanwhile.
func (l *Ledger) write(s settlement) ([]counter, bool, error) {
	ctx := l.step()
	for _, from := range []state{stateOpen, stateLapsed} {
		m := s.lease.settle(from, s.outcome)
		counters, applied, err := l.book.move(ctx, l.now(), m)
		if err != nil {
			return nil, false, err
		}
		if applied {
			for i, d := range m.deltas {
				counters[i].used += d.used
				counters[i].spent += d.spent
			}
			return counters, true, nil
		}
	}
	return nil, false, nil
}

// A doubtfulError is a failure after which the write may have happened all the same.
type doubtfulError struct{ error }

func (e doubtfulError) Unwrap() error { return e.error }

// disown gives back leases that the store may have opened although it failed to
// say so. Their call is never made, so they must not lapse and be charged.
func (l *Ledger) disown(leases []*lease, cause error) {
	if _, doubtful := errors.AsType[doubtfulError](cause); doubtful {
		l.abandon(leases)
	}
}

// abandon gives leases back in the background.
func (l *Ledger) abandon(leases []*lease) {
	for _, unused := range leases {
		l.backlog.push(settlement{unused, outcome{void: true}})
	}
}

// Backlog is the number of settles that wait for the store to come back.
func (l *Ledger) Backlog() int { return l.backlog.len() }

func (l *Ledger) retrySettles(ctx context.Context) error {
	for range l.backlog.len() {
		s, ok := l.backlog.pop()
		if !ok {
			break
		}
		if _, _, err := l.write(s); err != nil {
			l.backlog.push(s) // to the back, so that one dead shard does not hold up the others
			return unavailable(fmt.Errorf("%d settles are unwritten: %w", l.backlog.len(), err))
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	return nil
}

// maxBacklog bounds memory in a long outage. Beyond it settles are dropped, and
// their holds lapse, which errs on the side of charging too much.
const maxBacklog = 100_000

// A backlog is a queue of settlements that the store has not taken.
type backlog struct {
	mu    sync.Mutex
	queue []settlement
}

func (b *backlog) push(s settlement) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.queue) < maxBacklog {
		b.queue = append(b.queue, s)
	}
}

func (b *backlog) pop() (settlement, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.queue) == 0 {
		return settlement{}, false
	}
	s := b.queue[0]
	b.queue = b.queue[1:]
	if len(b.queue) == 0 {
		b.queue = nil
	}
	return s, true
}

func (b *backlog) len() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.queue)
}
