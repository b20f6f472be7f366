package run

import (
	"sync"
	"time"

	"toolgate/budgets"
)

const (
	maxPrecedents = 1 << 14
	precedentLife = 24 * time.Hour
)

// A use is one key's calls to one model on one upstream, at one price.
type use struct {
	key, upstream, model string
	price                budgets.Price
}

// A precedent is what a use's last calls have shown that no price list does.
type precedent struct {
	surcharge budgets.Money // what the last one cost beyond its price
	roomy     int           // the output cap that they need, once a lower one has cut one short
	overran   bool          // one wrote more than was held, so the model's longest answer is not to be trusted

	until time.Time
}

// precedents are one replica's. The zero value is ready.
type precedents struct {
	mu    sync.RWMutex
	byUse map[use]precedent
}

func (ps *precedents) of(u use) precedent {
	ps.mu.RLock()
	defer ps.mu.RUnlock()
	if p, ok := ps.byUse[u]; ok && time.Now().Before(p.until) {
		return p
	}
	return precedent{}
}

func (ps *precedents) set(u use, p precedent) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if ps.byUse == nil || len(ps.byUse) >= maxPrecedents {
		ps.byUse = map[use]precedent{}
	}
	p.until = time.Now().Add(precedentLife)
	ps.byUse[u] = p
}
