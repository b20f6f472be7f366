package budgets

import (
	"context"
	"math/rand/v2"
	"time"
)

// A Request is one request of a client, which may call a model many times. It
// and its holds belong to one goroutine at a time.
type Request struct {
	ledger   *Ledger
	account  Account
	admitted bool   // it has been counted, and has its slot
	slot     *lease // its place among the key's concurrent requests
	holds    []*Hold
	balances []Balance
}

// Begin starts a request, without touching the store. The caller must End it.
func (l *Ledger) Begin(account Account) *Request { return &Request{ledger: l, account: account} }

// Balances is the state of the account's limits as of the request's last
// reserve or settle, in their order. It is empty before the store has answered.
func (r *Request) Balances() []Balance { return r.balances }

// End frees the request's place among concurrent ones, and charges any hold
// that was forgotten in full. Call it before the answer's last byte, or the
// client's next request may find the place taken. Ending twice is harmless.
func (r *Request) End() {
	ctx := context.Background()
	for _, h := range r.holds {
		h.finish(ctx, outcome{used: h.worst, made: true})
	}
	if r.slot != nil {
		r.ledger.settle(ctx, settlement{lease: r.slot})
	}
	r.holds, r.slot = nil, nil
}

// Reserve holds the worst case of call against all the account's limits, or
// against none. The first hold also counts the request and takes its place among
// concurrent ones. If only other calls' holds are in the way, Reserve waits up
// to five seconds for them. An account without limits needs no store.
//
// The error is an [*ExhaustedError], a [*RateLimitError], a [*NotPricedError],
// [ErrUnavailable] or the context's cause.
func (r *Request) Reserve(ctx context.Context, call Call) (*Hold, error) {
	if err := r.check(ctx, call); err != nil {
		return nil, err
	}
	wanted := call.wanted(r.account.Limits)
	output, started := wanted, time.Now()
	for pause := 4 * time.Millisecond; ; {
		hold, refusal, err := r.try(ctx, call, output)
		if hold != nil || err != nil {
			return hold, err
		}
		if refusal.overdue {
			if err := r.reap(ctx); err != nil {
				return nil, err
			}
			continue
		}
		affordable, err := r.judge(call, wanted, refusal)
		if err != nil {
			return nil, err
		}
		if affordable >= output { // so it is other calls' holds that are in the way
			left := r.ledger.patience - time.Since(started)
			if left <= 0 {
				return nil, rateLimited(time.Second, "what is left of the budget of %s is held by calls in flight", refusal.limit)
			}
			if err := sleep(ctx, min(pause+rand.N(pause), left)); err != nil {
				return nil, err
			}
			pause = min(2*pause, 128*time.Millisecond)
			affordable, _ = r.afford(call, wanted) // a new window may have begun
		}
		output = affordable
	}
}

func (r *Request) check(ctx context.Context, call Call) error {
	for _, limit := range r.account.Limits {
		if err := limit.check(); err != nil {
			return err
		}
	}
	if !call.priced() && r.account.limited(USD) {
		return &NotPricedError{Model: call.Model.Name}
	}
	return context.Cause(ctx)
}

func (r *Request) reap(ctx context.Context) error {
	ctx, cancel := r.ledger.step(ctx)
	defer cancel()
	if err := r.ledger.reap(ctx, r.account.Key); err != nil {
		return unavailable(err)
	}
	return nil
}

// try asks the store once for a hold with the given output cap.
func (r *Request) try(ctx context.Context, call Call, output int64) (*Hold, refusal, error) {
	l, now := r.ledger, r.ledger.now()
	hold := r.newHold(call, output, now)
	if len(r.account.Limits) == 0 && r.account.Concurrent <= 0 {
		r.holds = append(r.holds, hold)
		return hold, refusal{}, nil
	}

	leases := r.leases(hold, now)
	ctx, cancel := l.step(ctx)
	defer cancel()
	result, err := l.book.open(ctx, now, leases)
	if err != nil {
		l.disown(leases, err)
		return nil, refusal{}, unavailable(err)
	}
	if !result.ok {
		hold.observe(result.counters)
		return nil, r.explain(hold, leases, result), nil
	}

	for i, c := range hold.lease.Claims {
		result.counters[i].used += c.Amount
	}
	hold.observe(result.counters)
	l.live.add(leases)
	if len(leases) > 1 {
		r.slot = leases[1]
	}
	r.admitted, r.holds = true, append(r.holds, hold)
	return hold, refusal{}, nil
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
