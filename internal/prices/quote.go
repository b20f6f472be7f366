package prices

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"toolgate/budgets"
	"toolgate/internal/config"
)

// oldAfter is the age at which prices are called old. Vendors bring out models about that often.
const oldAfter = 60 * 24 * time.Hour

// Status says how current the prices are.
type Status struct {
	Source string `json:"source"` // built-in or feed
	Date   string `json:"date"`
	Old    bool   `json:"old"`
	Error  string `json:"error,omitempty"` // why the last fetch failed
}

// Status describes the table on which the operator's prices lie.
func (p *Prices) Status(now time.Time) Status {
	s := p.current.Load()
	date := s.catalogue.Date()
	status := Status{Source: "built-in", Date: date.Format(time.DateOnly), Old: now.Sub(date) > oldAfter, Error: s.fetched.Error}
	if s.feed != nil && !s.fetched.At.Before(date) {
		status.Source = "feed"
	}
	return status
}

// Vendor is the id of the vendor whose prices apply to an upstream, or "".
func (p *Prices) Vendor(upstream string) string { return p.current.Load().vendors[upstream] }

// A Quote is what a model costs on an upstream, now.
type Quote struct {
	Name     string `json:"name"`
	Upstream string `json:"upstream,omitempty"` // empty for an entry that holds on all
	Fallback bool   `json:"fallback,omitempty"`
	Priced   bool   `json:"priced"`
	config.Rates
	Tiers           []QuotedTier `json:"tiers,omitempty"`
	ContextTokens   int          `json:"context_tokens,omitempty"`
	MaxOutputTokens int          `json:"max_output_tokens,omitempty"`

	Source string `json:"source,omitempty"` // see budgets.Origin
	// These name the line of the table that has the price, or that lies below the operator's.
	Vendor   string `json:"vendor,omitempty"`
	ListedAs string `json:"listed_as,omitempty"`
	Date     string `json:"date,omitempty"`

	Set *config.Model `json:"set,omitempty"` // what the admin API was given for this name and upstream
}

// A QuotedTier is the price of long prompts, of a service tier, or of both.
type QuotedTier struct {
	AboveTokens int64  `json:"above_tokens,omitempty"`
	ServiceTier string `json:"service_tier,omitempty"`
	config.Rates
}

// Quotes says what a model costs on the upstream that serves it, and on each of that one's fallbacks.
func (p *Prices) Quotes(model string) []Quote {
	route := p.route(model)
	quotes := []Quote{quote(p.Find(route.Name, model, false))}
	for _, f := range route.Fallbacks {
		q := quote(p.Find(f.Upstream, cmp.Or(f.Model, model), true))
		q.Fallback = true
		quotes = append(quotes, q)
	}
	return quotes
}

// Quote says what a model costs on an upstream. Without one, it is that which serves the model.
func (p *Prices) Quote(model, upstream string) Quote {
	q := quote(p.Find(cmp.Or(upstream, p.route(model).Name), model, false))
	q.Upstream = upstream
	set := p.current.Load().set
	if i := index(set, model, upstream); i >= 0 {
		q.Set = &set[i]
	}
	return q
}

// Named quotes every model that the admin API or the settings name, in order.
func (p *Prices) Named() []Quote {
	s := p.current.Load()
	models := slices.Concat(s.set, s.cfg.Models)
	for _, u := range s.cfg.Upstreams {
		for _, name := range u.Models {
			if !strings.Contains(name, "*") {
				models = append(models, config.Model{Name: name})
			}
		}
	}
	compare := func(a, b config.Model) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Upstream, b.Upstream))
	}
	slices.SortFunc(models, compare)
	quotes := []Quote{}
	for _, m := range slices.CompactFunc(models, func(a, b config.Model) bool { return compare(a, b) == 0 }) {
		quotes = append(quotes, p.Quote(m.Name, m.Upstream))
	}
	return quotes
}

// route is the first upstream whose models match, if any does.
func (p *Prices) route(model string) config.Upstream {
	for _, u := range p.current.Load().cfg.Upstreams {
		if slices.ContainsFunc(u.Models, func(pattern string) bool { return config.Match(pattern, model) }) {
			return u
		}
	}
	return config.Upstream{}
}

func quote(m budgets.Model) Quote {
	q := Quote{
		Name: m.Name, Upstream: m.Upstream, Priced: m.Priced, ContextTokens: m.ContextTokens, MaxOutputTokens: m.MaxOutputTokens,
		Source: m.Origin.Source, Vendor: m.Origin.Vendor, ListedAs: m.Origin.Model,
	}
	if !m.Origin.Date.IsZero() {
		q.Date = m.Origin.Date.Format(time.DateOnly)
	}
	if !m.Priced {
		return q
	}
	q.Rates = ratesOf(m.Price)
	if m.Unpriced(budgets.Usage{Output: 1}) {
		q.OutputUSDPerMTok = nil
	}
	for _, term := range m.Terms()[1:] {
		q.Tiers = append(q.Tiers, QuotedTier{term.AboveTokens, term.ServiceTier, ratesOf(term.Price)})
	}
	return q
}

func ratesOf(p budgets.Price) config.Rates {
	return config.Rates{
		InputUSDPerMTok: new(p.Input.Dollars()), CachedInputUSDPerMTok: new(p.CachedInput.Dollars()),
		CacheWriteUSDPerMTok: new(cmp.Or(p.CacheWrite, p.Input).Dollars()), OutputUSDPerMTok: new(p.Output.Dollars()),
	}
}
