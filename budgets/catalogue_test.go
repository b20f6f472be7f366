package budgets

import (
	"math"
	"testing"

	"charm.land/catwalk/pkg/catwalk"
)

func price(input, cached, write, output float64) Price {
	return Price{Input: Dollars(input), CachedInput: Dollars(cached), CacheWrite: Dollars(write), Output: Dollars(output)}
}

func TestLookupFindsTheModelBehindAName(t *testing.T) {
	mini, sonnet := price(0.15, 0.075, 0, 0.6), price(3, 0.3, 3.75, 15)
	for name, want := range map[string]Price{
		"gpt-4o-mini":                    mini,
		"GPT-4o-mini":                    mini,
		"gpt-4o-mini-2024-07-18":         mini,
		"openai/gpt-4o-mini":             mini,
		"gateway/gpt-4o-mini-2031-01-01": mini,
		"gpt-4o-2024-05-13":              price(5, 5, 0, 15), // dearer than gpt-4o
		"gpt-4.1-mini":                   price(0.4, 0.1, 0, 1.6),
		"claude-sonnet-4-5":              sonnet,
		"claude-sonnet-4-5@20250929":     sonnet,
		"claude-sonnet-4-5-latest":       sonnet,
		"models/gemini-2.5-flash":        price(0.3, 0.03, 0, 2.5),
		"deepseek-v4-flash":              price(0.14, 0.0028, 0, 0.28), // the maker's, not a reseller's
	} {
		if m := NewCatalogue(nil).Lookup(name); !m.Priced || m.Configured || m.Price != want || m.Name != name || m.ContextTokens == 0 {
			t.Errorf("%s is %+v, want the price %+v", name, m, want)
		}
	}
	for _, name := range []string{"", "/", "llama3.2:3b", "gpt-4o-mini:online", "gpt-4o-mini-audio", "ft:gpt-4o-mini:acme::1", "kimi-for-coding"} {
		if m := NewCatalogue(nil).Lookup(name); m.Priced {
			t.Errorf("%q has the price %+v, want none", name, m.Price)
		}
	}
}

func TestCachedPricesAreReadByTheirSize(t *testing.T) {
	for _, c := range []struct{ first, second, read, write float64 }{
		{0, 0, 1, 0}, {0, 0.5, 0.5, 0}, {0.1, 0, 0.1, 0}, {0.1, 0.1, 0.1, 0},
		{1.25, 0.1, 0.1, 1.25}, {0.1, 1.25, 0.1, 1.25}, {0.1, 4, 0.1, 0},
	} {
		got := priceOf(catwalk.Model{CostPer1MIn: 1, CostPer1MOut: 4, CostPer1MInCached: c.first, CostPer1MOutCached: c.second})
		if want := price(1, c.read, c.write, 4); got != want {
			t.Errorf("%v and %v give %+v, want %+v", c.first, c.second, got, want)
		}
	}
}

func TestOverrides(t *testing.T) {
	catalogue := NewCatalogue([]Override{
		{Name: "llama*", Input: new(0.0), Output: new(0.0), ContextTokens: 8192},
		{Name: "llama-hosted", Input: new(1.0), CachedInput: new(0.1), Output: new(4.0)},
		{Name: "gpt-4o-mini", ContextTokens: 1000},
		{Name: "gpt-4o", Input: new(2.0)},
		{Name: "embed", Input: new(0.02)},
	})
	hosted := Model{Priced: true, Configured: true, Price: price(1, 0.1, 0, 4)}
	for name, want := range map[string]Model{
		"llama3/8b":             {Priced: true, Configured: true, ContextTokens: 8192},
		"llama-hosted":          hosted,
		"llama-hosted-20270101": hosted,
		"acme/llama-hosted":     hosted,
		"acme/llama-dear":       {},
		"gpt-4o-mini":           {Priced: true, Price: price(0.15, 0.075, 0, 0.6), ContextTokens: 1000, MaxOutputTokens: 8192},
		"gpt-4o":                {Priced: true, Configured: true, Price: price(2, 2, 0, 10), ContextTokens: 128000, MaxOutputTokens: 8192},
	} {
		want.Name = name
		if got := catalogue.Lookup(name); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
	if embed := catalogue.Lookup("embed"); !(Call{Model: embed, NoOutput: true}).priced() || (Call{Model: embed}).priced() {
		t.Error("an input price alone must serve embeddings, and not chat")
	}
}

func TestCost(t *testing.T) {
	listed := Model{Priced: true, Price: price(3, 0.3, 3.75, 15)}
	configured := listed
	configured.Configured = true
	for name, c := range map[string]struct {
		model Model
		usage Usage
		want  Money
	}{
		"by type":                          {listed, Usage{Input: 1000, CachedInput: 600, CacheWrite: 100, Output: 10}, 900_000 + 180_000 + 375_000 + 150_000},
		"a report beats the catalogue":     {listed, Usage{Input: 1000, CostUSD: new(0.5)}, Dollar / 2},
		"the config beats a report":        {configured, Usage{Input: 1000, CostUSD: new(0.5)}, 3_000_000},
		"a negative report is ignored":     {listed, Usage{Input: 1000, CostUSD: new(-1.0)}, 3_000_000},
		"so is one that is no number":      {listed, Usage{Input: 1000, CostUSD: new(math.NaN())}, 3_000_000},
		"negative counts earn nothing":     {listed, Usage{Input: -5, Output: 1}, 15_000},
		"more cached than input":           {listed, Usage{Input: 10, CachedInput: 50}, 3000},
		"rounding never makes a call free": {Model{Price: Price{Input: 1}}, Usage{Input: 1}, 1},
		"absurd counts do not wrap":        {Model{Price: Price{Output: math.MaxInt64}}, Usage{Output: math.MaxInt64}, maxCost},
	} {
		if got := c.model.cost(c.usage.sane()); got != c.want {
			t.Errorf("%s: the cost is %s, want %s", name, got, c.want)
		}
	}
	if got, want := listed.Price.worst(1000, 0), listed.cost(Usage{Input: 1000, CacheWrite: 1000}); got != want {
		t.Errorf("the worst case is %s, but writing it all to the cache costs %s", got, want)
	}
}

func BenchmarkLookup(b *testing.B) {
	catalogue := NewCatalogue([]Override{{Name: "local-*", Input: new(0.0), Output: new(0.0)}})
	for b.Loop() {
		catalogue.Lookup("gpt-4o-mini-2024-07-18")
	}
}
