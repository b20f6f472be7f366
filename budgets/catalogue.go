package budgets

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/match"
)

// An Override adds a model to the catalogue, or changes what is known of one.
// Prices are US dollars per million tokens. What is nil or zero stays as it was.
type Override struct {
	Name            string // * and ? are wildcards, and match slashes too
	Input           *float64
	CachedInput     *float64 // if only Input is given, cached input costs the same
	Output          *float64
	ContextTokens   int
	MaxOutputTokens int
}

// A Catalogue knows models' prices and sizes. It is safe for concurrent use.
type Catalogue struct{ overrides []Override }

// NewCatalogue returns the built-in catalogue with overrides on top. Of several
// that match, one without wildcards wins, and else the first.
func NewCatalogue(overrides []Override) *Catalogue {
	return &Catalogue{overrides: slices.Clone(overrides)}
}

// Lookup describes a model. A name that is not known as it stands is tried
// without its date, and then without its vendor's prefix.
func (c *Catalogue) Lookup(name string) Model {
	var (
		known    listing
		listed   bool
		override *Override
	)
	for rest, prefixed := name, len(name) <= maxModelName; prefixed && !listed; _, rest, prefixed = strings.Cut(rest, "/") {
		bare := undated(rest)
		override = cmp.Or(override, c.named(rest), c.named(bare))
		// A pattern such as llama*, meant for a free local model, must not catch vendor/llama.
		if override == nil && rest == name {
			override = cmp.Or(c.matching(rest), c.matching(bare))
		}
		if known, listed = builtIn()[strings.ToLower(rest)]; !listed {
			known, listed = builtIn()[strings.ToLower(bare)]
		}
	}
	m := Model{Name: name, Priced: listed, Price: known.price, ContextTokens: int(known.context), MaxOutputTokens: int(known.maxOutput)}
	if override != nil {
		override.apply(&m)
	}
	return m
}

func (c *Catalogue) named(name string) *Override {
	return c.first(func(o Override) bool { return o.Name == name })
}

func (c *Catalogue) matching(name string) *Override {
	return c.first(func(o Override) bool { return match.Match(name, o.Name) })
}

func (c *Catalogue) first(fits func(Override) bool) *Override {
	if i := slices.IndexFunc(c.overrides, fits); i >= 0 {
		return &c.overrides[i]
	}
	return nil
}

func (o *Override) apply(m *Model) {
	m.ContextTokens = cmp.Or(o.ContextTokens, m.ContextTokens)
	m.MaxOutputTokens = cmp.Or(o.MaxOutputTokens, m.MaxOutputTokens)
	if o.Input != nil {
		input := Dollars(*o.Input)
		m.Price.Input, m.Price.CachedInput, m.Price.CacheWrite = input, input, 0
		m.inputOnly = !m.Priced && o.Output == nil
		m.Priced = true
	}
	if o.CachedInput != nil {
		m.Price.CachedInput = Dollars(*o.CachedInput)
	}
	if o.Output != nil {
		m.Price.Output = Dollars(*o.Output)
	}
	m.Configured = m.Priced && (o.Input != nil || o.CachedInput != nil || o.Output != nil)
}

var snapshotSuffix = regexp.MustCompile(`^[-@](20\d\d-\d\d-\d\d|20\d{6}|latest)$`)

// undated strips a snapshot's date, as in gpt-4o-2024-08-06 or claude-opus-4@20250514.
func undated(name string) string {
	for _, length := range [...]int{len("-2006-01-02"), len("-20060102"), len("-latest")} {
		at := len(name) - length
		if at > 0 && (name[at] == '-' || name[at] == '@') && snapshotSuffix.MatchString(name[at:]) {
			return name[:at]
		}
	}
	return name
}
