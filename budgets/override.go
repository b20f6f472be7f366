package budgets

import (
	"cmp"
	"slices"

	"github.com/tidwall/match"

	"toolgate/budgets/internal/pricetable"
)

// An Override adds a model to the catalogue, or changes what is known of one.
// Prices are US dollars per million tokens. What is nil or zero stays as it was,
// except that the cache's prices keep their ratio to Input.
type Override struct {
	Name            string // * and ? are wildcards, and match slashes too
	Input           *float64
	CachedInput     *float64
	Output          *float64
	ContextTokens   int
	MaxOutputTokens int
	CacheWrite      *float64

	// Upstream, if set, is the only one for which it holds. It then lies on top of one for all.
	Upstream string
	// AboveTokens, if set, makes it a tier of the override with the same Name and
	// Upstream: its prices hold for a whole call that has more input than this.
	AboveTokens int64
}

// A layer is overrides of which one at most applies to a model.
type layer struct {
	source    string
	overrides []Override
}

// layersOf puts the overrides for one upstream on top of those for all.
func layersOf(source string, overrides []Override) []layer {
	general, particular := layer{source: source}, layer{source: source}
	for _, o := range overrides {
		if o.Upstream == "" {
			general.overrides = append(general.overrides, o)
		} else {
			particular.overrides = append(particular.overrides, o)
		}
	}
	return []layer{general, particular}
}

// find takes prefixes off the model's name only until it is listedAs.
func (l layer) find(target Target, listedAs string) *Override {
	first := func(fits func(pattern, name string) bool, name string) *Override {
		for _, name := range []string{name, pricetable.Undated(name)} {
			for i, o := range l.overrides {
				if o.AboveTokens == 0 && (o.Upstream == "" || o.Upstream == target.Upstream) && fits(o.Name, name) {
					return &l.overrides[i]
				}
			}
		}
		return nil
	}
	for rest := range suffixes(target.Model) {
		o := first(func(pattern, name string) bool { return pattern == name }, rest)
		// A pattern such as llama*, meant for a free local model, must not catch vendor/llama.
		if o == nil && rest == target.Model {
			o = first(func(pattern, name string) bool { return match.Match(name, pattern) }, rest)
		}
		if o != nil || rest == listedAs {
			return o
		}
	}
	return nil
}

// longer returns o's tiers, in rising order.
func (l layer) longer(o *Override) (tiers []Override) {
	for _, tier := range l.overrides {
		if tier.AboveTokens > 0 && tier.Name == o.Name && tier.Upstream == o.Upstream {
			tiers = append(tiers, tier)
		}
	}
	slices.SortFunc(tiers, func(a, b Override) int { return cmp.Compare(a.AboveTokens, b.AboveTokens) })
	return tiers
}

func (o *Override) prices() [pricetable.Kinds]*float64 {
	return [pricetable.Kinds]*float64{
		pricetable.Input: o.Input, pricetable.CacheRead: o.CachedInput, pricetable.CacheWrite: o.CacheWrite, pricetable.Output: o.Output,
	}
}

func (o *Override) free() bool {
	return o.Input != nil && *o.Input == 0 && (o.Output == nil || *o.Output == 0)
}

// resize takes a size below the one that is known for a wish, which says nothing of what the model can do.
func (o *Override) resize(m *Model) {
	t := m.tariff
	if t.mostInput > 0 || m.ContextTokens == 0 {
		t.mostInput = max(t.mostInput, o.ContextTokens)
	}
	switch {
	case o.MaxOutputTokens == 0:
	case o.MaxOutputTokens < m.MaxOutputTokens:
		t.mostOutput = 0
	default:
		t.mostOutput = o.MaxOutputTokens
	}
	m.ContextTokens = cmp.Or(o.ContextTokens, m.ContextTokens)
	m.MaxOutputTokens = cmp.Or(o.MaxOutputTokens, m.MaxOutputTokens)
}

// reprice lays the prices of o and its tiers over the model's.
func (o *Override) reprice(m *Model, source string, tiers []Override) {
	var none [pricetable.Kinds]*float64
	if o.prices() == none && len(tiers) == 0 {
		return
	}
	old := m.tariff.standard
	var rates pricetable.Rates
	for k := range pricetable.Kinds {
		rates[k] = o.rate(k, tiers, &old, &rates)
	}
	if o.free() {
		rates[pricetable.Search], rates[pricetable.Request] = nil, nil
	}
	m.tariff.change(rates)

	m.inputOnly = o.Output == nil && (m.inputOnly || !m.Priced)
	m.Priced = m.Priced || o.Input != nil
	if m.Priced {
		m.Configured, m.Origin.Source = true, source
	}
}

// rate is the new rate of kind k, given the old rates and the new ones of the kinds before it.
func (o *Override) rate(k pricetable.Kind, tiers []Override, old, rates *pricetable.Rates) pricetable.Rate {
	whole, rate := k.Whole(), old[k]
	isPart := whole != k
	switch usd := o.prices()[k]; {
	case usd != nil:
		rate = pricetable.Rate{{USD: *usd}}
	case isPart && !slices.Equal(old.Of(whole), rates.Of(whole)) && rate != nil:
		rate = rates.Of(whole).Times(ratio(rate, old.Of(whole)))
	}
	for _, tier := range tiers {
		usd := tier.prices()[k]
		if usd == nil && isPart && rate != nil && tier.prices()[whole] != nil {
			usd = new(*tier.prices()[whole] * ratio(rate, rates.Of(whole)))
		}
		if usd == nil {
			continue
		}
		if rate == nil {
			rate = pricetable.Rate{{USD: rates.Of(whole).At(0)}}
		}
		rate = slices.DeleteFunc(slices.Clone(rate), func(s pricetable.Step) bool { return s.Above >= tier.AboveTokens })
		rate = append(rate, pricetable.Step{Above: tier.AboveTokens, USD: *usd})
	}
	return rate
}

// ratio compares the prices for a short prompt. It is 1 where nothing can be said.
func ratio(part, whole pricetable.Rate) float64 {
	if whole.At(0) == 0 {
		return 1
	}
	return part.At(0) / whole.At(0)
}
