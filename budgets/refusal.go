package budgets

import (
	"errors"
	"time"
)

// shortPrompt is the input below which it is no use telling a client to shorten it.
const shortPrompt = 2000

// A refusal says why the store had no room.
type refusal struct {
	key     string  // of the level that had none
	full    Balance // one of its limits that had none
	crowded bool    // there are too many concurrent requests
	overdue bool    // dead holds may be to blame
}

func (r *Request) explain(s share, result opened) *refusal {
	why := &refusal{key: s.key, overdue: result.overdue}
	for i, at := range s.postingOf {
		if b := r.balances[s.first+i]; at >= 0 && s.lease.Postings[at].Amount > b.Remaining() {
			why.full = b
		}
	}
	why.crowded = s.slot != nil && !result.counters[len(result.counters)-1].admits(s.slot.Postings[0])
	return why
}

// blames reports whether a smaller input might have found room.
func (why *refusal) blames(call Call) bool {
	left := why.full.Amount - why.full.Spent
	return call.Input > shortPrompt && !why.crowded && why.full.Unit != Requests && left > 0
}

// asRateLimit turns the exhaustion of a minute's budget into the rate limit that it
// is, unless the call would not fit into a whole minute's either.
func (l *Ledger) asRateLimit(err error) error {
	e, exhausted := errors.AsType[*ExhaustedError](err)
	if !exhausted || e.Balance.Per != Minute || e.Needed > e.Balance.Amount-e.Balance.Credit {
		return err
	}
	return rateLimited(e.Balance.ResetsAt.Sub(l.now()), "%s is used up", e.Balance.budget("budget"))
}

// judge returns the output cap that is worth another try, or the reason to give up.
func (r *Request) judge(call Call, wanted int64, why *refusal) (int64, error) {
	output, err := r.afford(call, wanted)
	if err != nil || r.admitted {
		return output, err
	}
	now := r.ledger.now()
	var full *Balance // of the full request limits, the last to reset
	for i, b := range r.balances {
		if b.Unit == Requests && b.Remaining() == 0 && !b.closed(now) && outlasts(b, full) {
			full = &r.balances[i]
		}
	}
	switch {
	case full != nil && full.Per == Total:
		spent := *full
		spent.Spent, spent.Held = full.Spent+full.Held, 0 // a request in flight counts for good
		return 0, &ExhaustedError{Balance: spent, Needed: 1}
	case full != nil:
		return 0, rateLimited(full.ResetsAt.Sub(now), "%s is reached", full.budget("limit"))
	case why.crowded:
		return 0, rateLimited(time.Second, "the limit of %d concurrent requests is reached", r.account.Concurrent)
	}
	return output, nil
}

// afford lowers wanted to what is unspent, as last seen. Other calls' holds play
// no part in it, so that an answer is never cut short by a passing crowd.
func (r *Request) afford(call Call, wanted int64) (int64, error) {
	now, output, least := r.ledger.now(), wanted, min(wanted, leastOutput)
	var exhausted *Balance // of those, the last to reset
	for i, b := range r.balances {
		if b.Unit == Requests || b.closed(now) {
			continue
		}
		affordable := call.affordable(b.Unit, b.Amount-b.Spent, wanted)
		if affordable < least && outlasts(b, exhausted) {
			exhausted = &r.balances[i]
		}
		output = min(output, affordable)
	}
	if exhausted != nil {
		err := &ExhaustedError{Balance: *exhausted, Needed: call.worst(least).in(exhausted.Unit)}
		call.Input = shortPrompt
		err.shorterFits = call.affordable(exhausted.Unit, exhausted.Amount-exhausted.Spent, least) == least
		return 0, err
	}
	return output, nil
}

// outlasts reports whether b resets after other, or there is no other.
func outlasts(b Balance, other *Balance) bool {
	return other == nil || other.Per != Total && (b.Per == Total || b.ResetsAt.After(other.ResetsAt))
}
