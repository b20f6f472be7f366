package budgets

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"
)

// A Balance is the state of a limit in one window.
type Balance struct {
	Limit
	Spent    int64
	Held     int64     // by calls in flight
	ResetsAt time.Time // zero for Total
	Team     string    // whose limit it is, unless the key's
	Credit   int64     // the part of Amount that was given for this window alone
}

// budget names the limit and its level, as in "the budget of $5.00 per day of the team data".
func (b Balance) budget(kind string) string {
	limit := b.Limit
	limit.Amount -= b.Credit
	text := fmt.Sprintf("the %s of %s", kind, limit)
	if b.Team != "" {
		text += " of the team " + b.Team
	}
	if b.Credit > 0 {
		text += ", with its credit of " + b.Unit.format(b.Credit) + ","
	}
	return text
}

// Remaining is what is neither spent nor held.
func (b Balance) Remaining() int64 { return max(b.Amount-b.Spent-b.Held, 0) }

func (b Balance) closed(now time.Time) bool { return !b.ResetsAt.IsZero() && !now.Before(b.ResetsAt) }

// Balances reads the state of each of the account's limits, in the order of [Account.AllLimits].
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
		now := l.now()
		counters, err := l.readCounters(ctx, batch, now)
		if err != nil {
			return nil, unavailable(err)
		}
		for _, account := range batch {
			balances := account.untouched(now)
			for i, b := range balances {
				balances[i] = counters[i].balance(b.Team, b.Limit, b.ResetsAt)
			}
			all, counters = append(all, balances), counters[len(balances):]
		}
	}
	return all, nil
}

// untouched returns the account's balances as they are when their windows begin.
func (a Account) untouched(now time.Time) []Balance {
	balances := make([]Balance, 0, len(a.Limits))
	for _, at := range a.levels() {
		for _, limit := range at.limits {
			balances = append(balances, Balance{Limit: limit, Team: at.team, ResetsAt: limit.Per.end(now)})
		}
	}
	return balances
}

// readCounters returns a counter for each limit of each account.
func (l *Ledger) readCounters(ctx context.Context, accounts []Account, now time.Time) ([]counter, error) {
	var (
		keys   []string
		wanted []counterName
	)
	for _, account := range accounts {
		for _, at := range account.levels() {
			for _, limit := range at.limits {
				keys, wanted = append(keys, at.key), append(wanted, counterName{at.key, account.counter(limit, limit.Per.end(now))})
			}
		}
	}
	if len(wanted) == 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, l.timeout)
	defer cancel()
	slices.Sort(keys)
	if err := l.reap(ctx, slices.Compact(keys)...); err != nil {
		return nil, err
	}
	return l.book.counters(ctx, wanted)
}

func (c counter) balance(team string, limit Limit, resetsAt time.Time) Balance {
	credit := min(c.credit, math.MaxInt64-max(limit.Amount, 0))
	limit.Amount += credit
	return Balance{Limit: limit, Spent: c.spent, Held: c.used - c.spent, ResetsAt: resetsAt, Team: team, Credit: credit}
}
