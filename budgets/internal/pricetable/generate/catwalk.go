package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"charm.land/catwalk/pkg/catwalk"

	"toolgate/budgets/internal/pricetable"
)

// makers sell their own models, so theirs is the entry that a bare name means.
var makers = []catwalk.InferenceProvider{"openai", "anthropic", "gemini", "xai", "deepseek", "moonshot", "zai", "minimax"}

// Where several providers use one name, the lowest rank wins, and within a rank the dearest.
const (
	rankMaker = iota
	rankMakerAlias
	rankOpenRouter
	rankReseller
)

type offer struct {
	catwalk.Model
	rank int
}

// catwalkSection has a line for each name in catwalk's catalogue.
func catwalkSection(providers []catwalk.Provider) string {
	best := map[string]offer{}
	add := func(name string, m catwalk.Model, rank int) {
		old, taken := best[name]
		dearer := m.CostPer1MIn+m.CostPer1MOut > old.CostPer1MIn+old.CostPer1MOut
		if !taken || rank < old.rank || rank == old.rank && dearer {
			best[name] = offer{m, rank}
		}
	}
	for _, provider := range providers {
		for _, m := range provider.Models {
			switch name := strings.ToLower(m.ID); {
			case m.CostPer1MOut == 0 && !strings.HasSuffix(name, ":free"):
				// Zero stands for a subscription or a price that nobody entered.
			case slices.Contains(makers, provider.ID):
				add(name, m, rankMaker)
				add(pricetable.Undated(name), m, rankMakerAlias)
			case provider.ID == catwalk.InferenceProviderOpenRouter:
				add(name, m, rankOpenRouter)
				if bare, ok := strings.CutPrefix(name, "openai/"); ok {
					add(bare, m, rankOpenRouter) // older models, and snapshots with a price of their own
				}
			default:
				add(name, m, rankReseller)
			}
		}
	}
	var text strings.Builder
	text.WriteString("@" + pricetable.Catwalk + "\n")
	for _, name := range slices.Sorted(maps.Keys(best)) {
		id, names := name, ""
		if bare, ok := strings.CutPrefix(name, "@"); ok {
			id, names = bare, "="+name
		}
		fmt.Fprintf(&text, "%s\t%s\t%s\t%s\n", id, names, best[name].sizes(), ratesOf(best[name].Model))
	}
	return text.String()
}

// sizes tells a model's longest answer from a cap that merely works, since
// catwalk has one field for both. Only makers' high figures, and all of
// Claude's, are the limits that the makers document.
func (o offer) sizes() string {
	name := "cap"
	if o.rank <= rankMakerAlias && (o.DefaultMaxTokens >= 128_000 || strings.HasPrefix(o.ID, "claude") ||
		o.DefaultMaxTokens == 65_536 && strings.HasPrefix(o.ID, "gemini")) {
		name = "most"
	}
	return fmt.Sprintf("window=%d %s=%d", o.ContextWindow, name, o.DefaultMaxTokens)
}

// ratesOf reads the two cached prices by their size, because their names say
// little. Anthropic's entries have the write price in the first and the read
// price in the second; DeepSeek's have the read price in the first; OpenAI's have
// it in either or both; and some of Gemini's repeat the output price in the second.
func ratesOf(m catwalk.Model) *pricetable.Rates {
	rates := &pricetable.Rates{pricetable.Input: {{USD: m.CostPer1MIn}}, pricetable.Output: {{USD: m.CostPer1MOut}}}
	for _, cached := range []float64{m.CostPer1MInCached, m.CostPer1MOutCached} {
		switch {
		case cached > 0 && cached < rates.Of(pricetable.CacheRead).At(0):
			rates[pricetable.CacheRead] = pricetable.Rate{{USD: cached}}
		case cached > rates.Of(pricetable.CacheWrite).At(0) && cached != m.CostPer1MOut:
			rates[pricetable.CacheWrite] = pricetable.Rate{{USD: cached}}
		}
	}
	return rates
}
