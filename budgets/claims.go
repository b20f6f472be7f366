package budgets

import (
	"math"
	"slices"
	"time"
)

// leases gives hold its lease, and adds one for the request's slot if that is due.
func (r *Request) leases(hold *Hold, now time.Time) []*lease {
	a, worst := r.account, hold.worst
	hold.lease = &lease{
		ID: r.ledger.newID(), key: a.Key, Day: hold.line.day, Model: hold.line.model,
		Input: worst.input, Output: worst.output, Cost: worst.cost,
	}
	hold.lease.Claims, hold.claimOf = r.claims(worst, now)
	hold.lease.encode()
	if r.admitted || a.Concurrent <= 0 {
		return []*lease{hold.lease}
	}
	slot := &lease{
		ID: r.ledger.newID(), key: a.Key, Day: hold.line.day, Slot: true,
		Claims: []claim{{Counter: "concurrent", Amount: 1, room: int64(a.Concurrent) - 1}},
	}
	slot.encode()
	return []*lease{hold.lease, slot}
}

// claims lists what worst needs of each counter, and which claim serves each
// limit (-1 for none). Limits that differ only in amount share a counter.
func (r *Request) claims(worst quantity, now time.Time) (claims []claim, claimOf []int) {
	limits := r.account.Limits
	claims, claimOf = make([]claim, 0, len(limits)), make([]int, len(limits))
	for i, limit := range limits {
		if limit.Unit == Requests && r.admitted {
			claimOf[i] = -1
			continue
		}
		end := limit.Per.end(now)
		name := r.account.counter(limit, end)
		at := slices.IndexFunc(claims, func(c claim) bool { return c.Counter == name })
		if at < 0 {
			at = len(claims)
			claims = append(claims, claim{Counter: name, Unit: limit.Unit, Amount: worst.in(limit.Unit), room: math.MaxInt64, resetsAt: end})
		}
		if c := &claims[at]; c.Amount > 0 { // what is free needs no room
			c.room = min(c.room, max(limit.Amount, 0)-c.Amount)
		}
		claimOf[i] = at
	}
	return claims, claimOf
}
