package budgets

import (
	"context"
	"slices"
	"time"
)

// A Balance is the state of a limit in one window.
type Balance struct {
	Limit
	Spent    int64
	Held     int64     // by calls in flight
	ResetsAt time.Time // zero for Total
}

// Remaining is what is neither spent nor held.
func (b Balance) Remaining() int64 { return max(b.Amount-b.Spent-b.Held, 0) }

func (b Balance) closed(now time.Time) bool { return !b.ResetsAt.IsZero() && !now.Before(b.ResetsAt) }

// Balances reads the state of each of the account's limits, in their order.
func (l *Ledger) Balances(ctx context.Context, account Account) ([]Balance, error) {
	all, err := l.AllBalances(ctx, []Account{account})
	if err != nil {
		return nil, err
	}
	return all[0], nil
}

// AllBalances is Balances for many accounts, in a few round trips.
func (l *Ledger) AllBalances(ctx context.Context, accounts []Account) ([][]Balance, error) {
	all := make([][]Balance, 0, len(accounts))
	for batch := range slices.Chunk(accounts, batchSize) {
		counters, now, err := l.readCounters(ctx, batch)
		if err != nil {
			return nil, unavailable(err)
		}
		for _, account := range batch {
			balances := make([]Balance, len(account.Limits))
			for i, limit := range account.Limits {
				balances[i] = counters[i].balance(limit, limit.Per.end(now))
			}
			all, counters = append(all, balances), counters[len(balances):]
		}
	}
	return all, nil
}

// readCounters returns a counter for each limit of each account, and the time that chose their windows.
func (l *Ledger) readCounters(ctx context.Context, accounts []Account) ([]counter, time.Time, error) {
	var (
		now    = l.now()
		keys   []string
		wanted []counterName
	)
	for _, account := range accounts {
		for _, limit := range account.Limits {
			keys, wanted = append(keys, account.Key), append(wanted, counterName{account.Key, account.counter(limit, limit.Per.end(now))})
		}
	}
	if len(wanted) == 0 {
		return nil, now, nil
	}
	ctx, cancel := context.WithTimeout(ctx, l.timeout)
	defer cancel()
	if err := l.reap(ctx, slices.Compact(keys)...); err != nil {
		return nil, now, err
	}
	counters, err := l.book.counters(ctx, wanted)
	return counters, now, err
}

func (c counter) balance(limit Limit, resetsAt time.Time) Balance {
	return Balance{Limit: limit, Spent: c.spent, Held: c.used - c.spent, ResetsAt: resetsAt}
}
