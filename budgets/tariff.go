package budgets

import (
	"slices"

	"toolgate/budgets/internal/pricetable"
)

// A tariff is all that a catalogue knows of a model at one time, beyond the
// fields of [Model]. It does not change once it has been handed out.
type tariff struct {
	plain    Price // the Model's Price, as it was handed out
	standard pricetable.Rates
	tiers    map[string]*pricetable.Rates // by service tier

	mostInput, mostOutput int // what the model can read and write at all; 0 if unknown
}

// change replaces the standard rates. A service tier keeps its ratio to them.
func (t *tariff) change(rates pricetable.Rates) {
	for _, tier := range t.tiers {
		old := *tier
		for k := range pricetable.Kinds {
			if !slices.Equal(rates.Of(k), t.standard.Of(k)) {
				tier[k] = rates.Of(k).Times(ratio(old.Of(k), t.standard.Of(k)))
			}
		}
	}
	t.standard = rates
}

func priceAt(rates *pricetable.Rates, input int64) Price {
	at := func(k pricetable.Kind) Money { return Dollars(rates.Of(k).At(input)) }
	p := Price{Input: at(pricetable.Input), CachedInput: at(pricetable.CacheRead), Output: at(pricetable.Output)}
	if rates[pricetable.CacheWrite] != nil {
		p.CacheWrite = at(pricetable.CacheWrite)
	}
	return p
}

// rates returns those of a service tier. It is nil for a Model whose Price is
// its maker's and not a catalogue's.
func (m Model) rates(tier string) *pricetable.Rates {
	switch t := m.tariff; {
	case t == nil || t.plain != m.Price:
		return nil
	case t.tiers[tier] != nil:
		return t.tiers[tier]
	default:
		return &t.standard
	}
}

// of is the price of a kind for a model that has no other rates than p.
func (p Price) of(k pricetable.Kind) Money {
	switch k {
	case pricetable.CacheRead:
		return p.CachedInput
	case pricetable.CacheWrite, pricetable.CacheWriteHour:
		return max(p.CacheWrite, p.Input)
	case pricetable.Input, pricetable.AudioInput:
		return p.Input
	case pricetable.Search, pricetable.Request:
		return 0
	default:
		return p.Output
	}
}

// listCost is what u, which is sane, costs at the model's prices.
func (m Model) listCost(u Usage) Money {
	rates := m.rates(u.ServiceTier)
	var b bill
	for k, count := range u.byKind() {
		if k := pricetable.Kind(k); rates == nil {
			b.add(count, m.Price.of(k))
		} else if count > 0 {
			b.add(count, Dollars(rates.Of(k).At(u.Input)))
		}
	}
	return b.total()
}

// dearest is the highest standard price of any of the kinds, in a call with up to so much input.
func (m Model) dearest(input int64, kinds ...pricetable.Kind) (price Money) {
	rates := m.rates("")
	for _, k := range kinds {
		if rates == nil {
			price = max(price, m.Price.of(k))
		} else {
			price = max(price, Dollars(rates.Of(k).Most(input)))
		}
	}
	return price
}
