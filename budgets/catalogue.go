package budgets

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"sync"
	"time"

	"toolgate/budgets/internal/pricetable"
)

// Sources are what a [Catalogue] knows besides its built-in table. Admin beats
// Config, which beats Feed, which beats the table.
type Sources struct {
	Admin, Config []Override
	Feed          *Feed
	Default       *Override // for a model that nothing else prices
}

// A Catalogue knows models' prices and sizes. It is safe for concurrent use.
type Catalogue struct {
	tables    pricetable.Tables
	layers    []layer // each lies on those before it
	otherwise *Override

	mu     sync.Mutex
	minute int64 // in which found holds: prices change only on the minute
	found  map[Target]Model
}

// maxFound bounds memory against made-up model names.
const maxFound = 1024

// NewCatalogue returns the built-in catalogue with overrides on top. Of several
// that match, one without wildcards wins, and else the first.
func NewCatalogue(overrides []Override) *Catalogue { return Sources{Config: overrides}.Catalogue() }

// Catalogue returns the built-in catalogue with s on top.
func (s Sources) Catalogue() *Catalogue {
	c := &Catalogue{tables: pricetable.Tables{pricetable.BuiltIn()}, otherwise: s.Default, found: map[Target]Model{}}
	if s.Feed != nil && !s.Feed.table.Date.Before(c.Date()) {
		c.tables = slices.Insert(c.tables, 0, s.Feed.table)
	}
	c.layers = slices.Concat(layersOf(fromConfig, s.Config), layersOf(fromAdmin, s.Admin))
	return c
}

// Date is the day of the feed, or else of the built-in table.
func (c *Catalogue) Date() time.Time { return c.tables[0].Date }

// Vendors lists the ids of those whose prices are known.
func (c *Catalogue) Vendors() []string { return c.tables.Vendors() }

// Vendor returns the id of the vendor with that name, such as "xai" or
// "vertex", or with that base URL. It is empty if there is none.
func (c *Catalogue) Vendor(nameOrURL string) string {
	if strings.Contains(nameOrURL, "://") {
		return c.tables.VendorAt(nameOrURL)
	}
	return c.tables.VendorNamed(nameOrURL)
}

// A Target is where a call really goes. Only Model is needed.
type Target struct {
	Model    string
	Upstream string // selects overrides
	Vendor   string // whose prices apply; see [Catalogue.Vendor]
	Fallback bool   // the upstream stands in for the model's own
}

// Lookup describes a model whose vendor is not known, as of now.
// It alone also serves a zero Catalogue, from the built-in table.
func (c *Catalogue) Lookup(name string) Model {
	if c.tables == nil {
		c = NewCatalogue(nil)
	}
	return c.Find(Target{Model: name}, time.Now())
}

// Find describes a model for a call that begins at the given time. A name that
// is not known as it stands is tried without its date, and then without its
// vendor's prefix.
func (c *Catalogue) Find(target Target, at time.Time) Model {
	if len(target.Model) > maxModelName {
		return Model{Name: target.Model, Upstream: target.Upstream}
	}
	minute := at.Unix() / 60
	c.mu.Lock()
	m, ok := c.found[target]
	ok = ok && c.minute == minute
	c.mu.Unlock()
	if ok {
		return m
	}

	target.Model = strings.Clone(target.Model) // it may be part of a request
	m = c.describe(target, at)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.minute != minute || len(c.found) >= maxFound {
		clear(c.found)
		c.minute = minute
	}
	c.found[target] = m
	return m
}

func (c *Catalogue) describe(target Target, at time.Time) Model {
	m := Model{Name: target.Model, Upstream: target.Upstream, tariff: &tariff{}}
	entry, listedAs := search(target.Model, func(name string) (pricetable.Entry, bool) { return c.tables.Find(target.Vendor, name) })
	guessed := listedAs == ""
	if guessed {
		entry, listedAs = search(target.Model, c.tables.Guess)
	}
	if listedAs != "" {
		m.Priced = true
		m.tariff.standard, m.tariff.tiers = entry.At(at)
		m.Origin = originOf(entry)
	}
	c.size(&m, entry)

	for _, l := range c.layers {
		o := l.find(target, listedAs)
		if o == nil {
			continue
		}
		// What is said to be free, with no upstream named, is meant to be free at home.
		doubtful := target.Fallback && o.Upstream == "" && o.free()
		o.resize(&m)
		if !doubtful || guessed {
			o.reprice(&m, l.source, l.longer(o))
			m.Configured = m.Configured && !doubtful
		}
	}
	switch {
	case c.otherwise == nil:
	case !m.Priced:
		c.otherwise.reprice(&m, fromDefault, nil)
		m.Configured = false
	case m.inputOnly:
		(&Override{Output: c.otherwise.Output}).reprice(&m, m.Origin.Source, nil)
	}
	m.Price = priceAt(&m.tariff.standard, 0)
	m.tariff.plain = m.Price
	return m
}

// search returns the first entry for a form of the name, and the end of the name that led to it, or "".
func search(model string, find func(name string) (pricetable.Entry, bool)) (pricetable.Entry, string) {
	for rest := range suffixes(model) {
		name := strings.ToLower(rest)
		for _, name := range slices.Compact([]string{name, pricetable.Undated(name)}) {
			if entry, ok := find(name); ok {
				return entry, rest
			}
		}
	}
	return pricetable.Entry{}, ""
}

// maxPrefixes bounds the work for a name that is all slashes.
const maxPrefixes = 4

// suffixes yields a name, and then what follows each of its slashes.
func suffixes(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for range 1 + maxPrefixes {
			if name == "" || !yield(name) {
				return
			}
			_, name, _ = strings.Cut(name, "/")
		}
	}
}

// size takes the window from the model's entry, and from catwalk what that lacks.
func (c *Catalogue) size(m *Model, entry pricetable.Entry) {
	sized, _ := search(m.Name, func(name string) (pricetable.Entry, bool) { return c.tables.Find(pricetable.Catwalk, name) })
	m.ContextTokens, m.MaxOutputTokens = cmp.Or(entry.Window, sized.Window), sized.Cap
	window := max(entry.Window, sized.Window)
	m.tariff.mostInput, m.tariff.mostOutput = window, cmp.Or(sized.Most, window)
	if input := m.tariff.standard[pricetable.Input]; len(input) > 1 && input[len(input)-1].Above >= int64(window) {
		m.tariff.mostInput = 0 // it has a price for more than its window, so that can be widened
	}
}

func originOf(entry pricetable.Entry) Origin {
	origin := Origin{Source: fromFeed, Vendor: entry.Vendor, Model: entry.ID, Date: entry.Table.Date}
	switch {
	case entry.Vendor == pricetable.Catwalk:
		origin = Origin{Source: fromCatwalk, Model: entry.ID}
	case entry.Table == pricetable.BuiltIn():
		origin.Source = fromBuiltIn
	}
	return origin
}
