package config

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"time"
)

const (
	maxModelName = 256
	maxTiers     = 16
)

// Rates are US dollars per million tokens. A nil rate is not given, which
// differs from a rate of zero.
type Rates struct {
	InputUSDPerMTok       *float64 `koanf:"input_usd_per_mtok" json:"input_usd_per_mtok,omitempty" range:"0..100000"`
	CachedInputUSDPerMTok *float64 `koanf:"cached_input_usd_per_mtok" json:"cached_input_usd_per_mtok,omitempty" range:"0..100000"`
	CacheWriteUSDPerMTok  *float64 `koanf:"cache_write_usd_per_mtok" json:"cache_write_usd_per_mtok,omitempty" range:"0..100000"`
	OutputUSDPerMTok      *float64 `koanf:"output_usd_per_mtok" json:"output_usd_per_mtok,omitempty" range:"0..100000"`
}

// A Tier is the rates of a whole call whose input is above so many tokens.
type Tier struct {
	AboveTokens int64 `koanf:"above_tokens" json:"above_tokens" range:"1.."`
	Rates
}

// Model adds to or overrides the built-in catalogue. The admin API takes and
// stores the same fields as JSON.
type Model struct {
	Name     string `koanf:"name" json:"name"`
	Upstream string `koanf:"upstream" json:"upstream,omitempty"` // empty for all
	Rates
	Tiers           []Tier `koanf:"tiers" json:"tiers,omitempty"`
	ContextTokens   int    `koanf:"context_tokens" json:"context_tokens,omitempty"`
	MaxOutputTokens int    `koanf:"max_output_tokens" json:"max_output_tokens,omitempty"`
	Images          *bool  `koanf:"images" json:"images,omitempty"`
}

// Prices says where prices come from, besides Models and the built-in table.
type Prices struct {
	URL     string        `koanf:"url"`
	Refresh time.Duration `koanf:"refresh" range:"1s.."`
	Default Rates         `koanf:"default"`
}

// SeesImages is what the settings say of a model's sight on an upstream, or nil.
// An entry for that upstream beats one for all, and an exact name a pattern.
func (c *Config) SeesImages(upstream, model string) *bool {
	for _, scope := range []string{upstream, ""} {
		for _, exact := range []bool{true, false} {
			for _, m := range c.Models {
				if m.Images != nil && m.Upstream == scope && (m.Name == model || !exact && Match(m.Name, model)) {
					return m.Images
				}
			}
		}
	}
	return nil
}

// ResolveModel makes a model from fields like those of an entry in the file,
// given as encoding/json decodes them. Errors are *Error.
func (c *Config) ResolveModel(fields map[string]any) (Model, error) {
	var m Model
	if err := new(decoder).decode("", fields, &m); err != nil {
		return m, err
	}
	return m, cmp.Or(m.check(""), c.checkScope("", m))
}

func (c *Config) checkModels() error {
	for i, m := range c.Models {
		if err := m.check(item("models", i)); err != nil {
			return err
		}
	}
	return c.Prices.check()
}

func (m Model) check(place string) error {
	switch {
	case m.Name == "":
		return fault(place, "has no name; add one, or a pattern such as llama*")
	case len(m.Name) > maxModelName:
		return fault(join(place, "name"), "is too long; use at most %d bytes", maxModelName)
	case len(m.Tiers) > maxTiers:
		return fault(join(place, "tiers"), "has %d entries; use at most %d", len(m.Tiers), maxTiers)
	}
	for i, tier := range m.Tiers {
		switch place := item(join(place, "tiers"), i); {
		case tier.AboveTokens == 0:
			return fault(place, "has no above_tokens; add the length of prompt above which it holds")
		case tier.Rates == Rates{}:
			return fault(place, "has no price; add one such as input_usd_per_mtok")
		case slices.ContainsFunc(m.Tiers[:i], func(t Tier) bool { return t.AboveTokens == tier.AboveTokens }):
			return fault(place, "is a second tier above %d tokens; keep one", tier.AboveTokens)
		}
	}
	return nil
}

// checkScopes needs the upstreams' names to be resolved.
func (c *Config) checkScopes() error {
	for i, m := range c.Models {
		if err := c.checkScope(item("models", i), m); err != nil {
			return err
		}
	}
	return nil
}

func (c *Config) checkScope(place string, m Model) error {
	var names []string
	for _, u := range c.Upstreams {
		names = append(names, u.Name)
	}
	if m.Upstream != "" && !slices.Contains(names, m.Upstream) {
		return fault(join(place, "upstream"), "is %.80q; name one of the upstreams (%s)", m.Upstream, strings.Join(names, ", "))
	}
	return nil
}

func (p Prices) check() error {
	if d := p.Default; d != (Rates{}) && (d.InputUSDPerMTok == nil || d.OutputUSDPerMTok == nil) {
		return fault("prices.default", "is half a price; give both input_usd_per_mtok and output_usd_per_mtok")
	}
	u, err := url.Parse(p.URL)
	usable := err == nil && (u.Scheme == "file" && u.Path != "" || (u.Scheme == "http" || u.Scheme == "https") && u.Host != "")
	if p.URL != "" && !usable {
		return fault("prices.url", "is not an http, https or file URL; write one such as file:///etc/toolgate/prices.json")
	}
	return nil
}
