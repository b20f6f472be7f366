package budgets

import (
	"math"
	"slices"
	"time"
)

// A share is what a hold takes from one level.
type share struct {
	level
	lease     *lease
	slot      *lease // the request's place among concurrent ones, if it is taken with this
	postingOf []int  // for each of the level's limits, its place in lease.Postings, or -1
}

func (s share) leases() []*lease {
	if s.slot == nil {
		return []*lease{s.lease}
	}
	return []*lease{s.lease, s.slot}
}

// shares makes the leases of a hold: the key's, which also stands for the call in
// the report, and one for each team that has something to count.
func (r *Request) shares(hold *Hold, now time.Time) []share {
	var shares []share
	for _, at := range r.account.levels() {
		s := share{level: at, lease: new(*hold.call)}
		s.lease.Postings, s.postingOf = r.postings(at.limits, hold.worst, now)
		if at.team != "" {
			if len(s.lease.Postings) == 0 {
				continue
			}
			s.lease.key, s.lease.Unreported, s.lease.attribution = at.key, true, attribution{}
		}
		s.lease.encode()
		shares = append(shares, s)
	}
	if a := r.account; !r.admitted && a.Concurrent > 0 {
		shares[0].slot = &lease{
			ID: r.ledger.newID(), key: a.Key, Day: hold.call.Day, Unreported: true,
			Postings: []posting{{Counter: "concurrent", Amount: 1, room: int64(a.Concurrent) - 1}},
		}
		shares[0].slot.encode()
	}
	return shares
}

// postings lists what worst needs of each counter, and which posting serves each
// limit (-1 for none). Limits that differ only in amount share a counter.
func (r *Request) postings(limits []Limit, worst quantity, now time.Time) (postings []posting, postingOf []int) {
	postings, postingOf = make([]posting, 0, len(limits)), make([]int, len(limits))
	for i, limit := range limits {
		if limit.Unit == Requests && r.admitted {
			postingOf[i] = -1
			continue
		}
		end := limit.Per.end(now)
		name := r.account.counter(limit, end)
		at := slices.IndexFunc(postings, func(c posting) bool { return c.Counter == name })
		if at < 0 {
			at = len(postings)
			postings = append(postings, posting{Counter: name, Unit: limit.Unit, Amount: worst.in(limit.Unit), room: math.MaxInt64, resetsAt: end})
		}
		if c := &postings[at]; c.Amount > 0 { // what is free needs no room
			c.room = min(c.room, max(limit.Amount, 0)-c.Amount)
		}
		postingOf[i] = at
	}
	return postings, postingOf
}

// take opens a hold's shares, the key's first, or after a refusal none of them.
// A process that dies halfway has overcharged the lower levels, and no level has
// paid for less than was spent.
func (r *Request) take(now time.Time, shares []share) (*refusal, error) {
	l := r.ledger
	before := make([][]counter, len(shares))
	for i, s := range shares {
		result, err := l.book.open(l.step(), now, s.leases())
		if err != nil {
			l.disown(s.leases(), err)
			for _, taken := range shares[:i] {
				l.abandon(taken.leases())
			}
			return nil, unavailable(err)
		}
		r.observe(s, result.counters, now)
		if !result.ok {
			r.giveBack(shares[:i])
			return r.explain(s, result), nil
		}
		before[i] = result.counters
	}
	for i, s := range shares {
		for j, c := range s.lease.Postings {
			before[i][j].used += c.Amount
		}
		r.observe(s, before[i], now)
		l.live.add(s.leases())
	}
	return nil, nil
}

func (r *Request) giveBack(shares []share) {
	for _, s := range shares {
		for _, unused := range s.leases() {
			r.ledger.settle(settlement{unused, outcome{void: true}})
		}
	}
}

// peek returns the refusal that a share would meet, if any, without taking it.
// So a crowd that waits for a team does not keep taking and giving back the
// levels below it.
func (r *Request) peek(now time.Time, s share) (*refusal, error) {
	names := make([]counterName, len(s.lease.Postings))
	for i, c := range s.lease.Postings {
		names[i] = counterName{s.key, c.Counter}
	}
	counters, err := r.ledger.book.counters(r.ledger.step(), names)
	if err != nil {
		return nil, unavailable(err)
	}
	r.observe(s, counters, now)
	for i, c := range s.lease.Postings {
		if !counters[i].admits(c) {
			return r.explain(s, opened{counters: counters}), nil
		}
	}
	return nil, nil
}

// observe updates the request's balances from the counters of a share's postings.
// Levels that the store has not been asked about count as untouched.
func (r *Request) observe(s share, counters []counter, now time.Time) {
	balances := slices.Clone(r.balances) // callers may keep the old ones
	if balances == nil {
		balances = r.account.untouched(now)
	}
	for i, at := range s.postingOf {
		if at >= 0 {
			balances[s.first+i] = counters[at].balance(s.team, s.limits[i], s.lease.Postings[at].resetsAt)
		}
	}
	r.balances = balances
}
