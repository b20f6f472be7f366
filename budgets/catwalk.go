package budgets

import (
	"slices"
	"strings"
	"sync"

	"charm.land/catwalk/pkg/catwalk"
	"charm.land/catwalk/pkg/embedded"
)

// A listing is the little that is kept of a model in catwalk's catalogue.
type listing struct {
	price              Price
	context, maxOutput int32
}

// builtIn maps lower-case names to listings. It is built on first use.
var builtIn = sync.OnceValue(func() map[string]listing { return index(embedded.GetAll()) })

// makers sell their own models, so theirs is the price that a bare name means.
var makers = []catwalk.InferenceProvider{"openai", "anthropic", "gemini", "xai", "deepseek", "moonshot", "zai", "minimax"}

// Where several providers use one name, the lowest rank wins, and within a rank the dearest.
const (
	rankMaker = iota
	rankMakerAlias
	rankOpenRouter
	rankReseller
)

func index(providers []catwalk.Provider) map[string]listing {
	listings, ranks := map[string]listing{}, map[string]int{}
	offer := func(name string, l listing, rank int) {
		old, taken := listings[name]
		dearer := l.price.Input+l.price.Output > old.price.Input+old.price.Output
		if !taken || rank < ranks[name] || rank == ranks[name] && dearer {
			listings[name], ranks[name] = l, rank
		}
	}
	for _, provider := range providers {
		for _, m := range provider.Models {
			name := strings.ToLower(m.ID)
			l := listing{price: priceOf(m), context: int32(m.ContextWindow), maxOutput: int32(m.DefaultMaxTokens)}
			switch {
			case l.price.Output == 0 && !strings.HasSuffix(name, ":free"):
				// Zero stands for a subscription or a price that nobody entered.
			case slices.Contains(makers, provider.ID):
				offer(name, l, rankMaker)
				offer(undated(name), l, rankMakerAlias)
			case provider.ID == catwalk.InferenceProviderOpenRouter:
				offer(name, l, rankOpenRouter)
				if bare, ok := strings.CutPrefix(name, "openai/"); ok {
					offer(bare, l, rankOpenRouter) // older models, and snapshots with a price of their own
				}
			default:
				offer(name, l, rankReseller)
			}
		}
	}
	return listings
}

// priceOf reads the two cached prices by their size, because their names say
// little. Anthropic's entries have the write price in the first and the read
// price in the second; DeepSeek's have the read price in the first; OpenAI's have
// it in either or both; and some of Gemini's repeat the output price in the second.
func priceOf(m catwalk.Model) Price {
	p := Price{Input: Dollars(m.CostPer1MIn), Output: Dollars(m.CostPer1MOut)}
	p.CachedInput = p.Input
	for _, cached := range []Money{Dollars(m.CostPer1MInCached), Dollars(m.CostPer1MOutCached)} {
		switch {
		case cached > 0 && cached < p.Input:
			p.CachedInput = min(p.CachedInput, cached)
		case cached > p.Input && cached != p.Output:
			p.CacheWrite = max(p.CacheWrite, cached)
		}
	}
	return p
}
