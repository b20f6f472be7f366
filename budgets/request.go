package budgets

import (
	"cmp"
	"context"
	"time"

	"toolgate/internal/retry"
)

// A Request is one request of a client, which may call a model many times. It
// and its holds belong to one goroutine at a time.
type Request struct {
	// These go into the rows and the report, for the calls that are reserved next.
	ID       string
	Upstream string

	// Count, if set, gives a closer bound on the input of the call that is reserved
	// next, or 0. It may be slow, so it is asked only when the call's own bound finds no room.
	Count func(context.Context) int64

	ledger   *Ledger
	account  Account
	limits   []Limit // of all its levels
	admitted bool    // it has been counted, and has its slot
	slot     *lease  // its place among the key's concurrent requests
	holds    []*Hold
	balances []Balance
}

// Begin starts a request, without touching the store. The caller must End it.
func (l *Ledger) Begin(account Account) *Request {
	return &Request{ledger: l, account: account, limits: account.AllLimits()}
}

// Balances is the state of the account's limits as of the request's last
// reserve or settle, in the order of [Account.AllLimits]. It is empty before the store has answered.
func (r *Request) Balances() []Balance { return r.balances }

// Bounded reports whether any limit depends on how many tokens a call uses.
func (r *Request) Bounded() bool { return r.account.limited(USD) || r.account.limited(Tokens) }

// End frees the request's place among concurrent ones, and charges any hold
// that was forgotten in full. Call it before the answer's last byte, or the
// client's next request may find the place taken. Ending twice is harmless.
func (r *Request) End() {
	for _, h := range r.holds {
		h.finish(outcome{used: h.worst, made: true})
	}
	if r.slot != nil {
		r.ledger.settle(settlement{lease: r.slot})
	}
	r.holds, r.slot = nil, nil
}

// Reserve holds the worst case of call against all the limits of the account and
// its teams, or against none. The first hold also counts the request and takes its place among
// concurrent ones. If only other calls' holds are in the way, Reserve waits up
// to five seconds for them. An account without limits needs no store.
//
// The error is an [*ExhaustedError], a [*RateLimitError], a [*NotPricedError],
// [ErrUnavailable] or the context's cause.
func (r *Request) Reserve(ctx context.Context, call Call) (*Hold, error) {
	if err := r.check(ctx, call); err != nil {
		return nil, err
	}
	hold, err := r.reserve(ctx, call)
	r.tellRefusal(err)
	return hold, r.ledger.asRateLimit(err)
}

func (r *Request) reserve(ctx context.Context, call Call) (*Hold, error) {
	wanted := call.wanted(r.limits)
	var last *refusal
	count := r.Count
	output, started := wanted, time.Now()
	pause := retry.Backoff{First: 8 * time.Millisecond, Max: 256 * time.Millisecond}
	for {
		hold, refusal, err := r.try(call, output, last)
		if hold != nil || err != nil {
			return hold, err
		}
		if refusal.overdue {
			last = nil
			if err := r.reap(refusal.key); err != nil {
				return nil, err
			}
			continue
		}
		if count != nil && refusal.blames(call) {
			counted := count(ctx)
			count = nil
			if counted > 0 && counted < call.Input {
				call.Input, last, started = counted, nil, time.Now()
				continue
			}
		}
		last = refusal
		affordable, err := r.judge(call, wanted, refusal)
		if err != nil {
			return nil, err
		}
		if affordable >= output { // so it is other calls' holds that are in the way
			left := r.ledger.patience - time.Since(started)
			if left <= 0 {
				return nil, rateLimited(time.Second, "what is left of %s is held by calls in flight", refusal.full.budget("budget"))
			}
			if err := retry.Sleep(ctx, min(pause.Next(), left)); err != nil {
				return nil, err
			}
			affordable, _ = r.afford(call, wanted) // a new window may have begun
		}
		output = affordable
	}
}

func (r *Request) check(ctx context.Context, call Call) error {
	for _, limit := range r.limits {
		if err := limit.check(); err != nil {
			return err
		}
	}
	if !call.priced() && r.account.limited(USD) {
		return &NotPricedError{Model: call.Model.Name}
	}
	return context.Cause(ctx)
}

func (r *Request) reap(key string) error {
	if err := r.ledger.reap(r.ledger.step(), key); err != nil {
		return unavailable(err)
	}
	return nil
}

// try asks the store once for a hold with the given output cap. last is the
// refusal that the try before it met, if any.
func (r *Request) try(call Call, output int64, last *refusal) (*Hold, *refusal, error) {
	now := r.ledger.now()
	hold := r.newHold(call, output, now)
	if len(r.limits) == 0 && r.account.Concurrent <= 0 {
		r.holds = append(r.holds, hold)
		return hold, nil, nil
	}

	hold.shares = r.shares(hold, now)
	for _, s := range hold.shares[1:] {
		if last != nil && last.key == s.key {
			if why, err := r.peek(now, s); why != nil || err != nil {
				return nil, why, err
			}
		}
	}
	if why, err := r.take(now, hold.shares); why != nil || err != nil {
		return nil, why, err
	}
	r.slot = cmp.Or(r.slot, hold.shares[0].slot)
	r.admitted, r.holds = true, append(r.holds, hold)
	return hold, nil, nil
}
