package budgets

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"
)

func price(input, cached, write, output float64) Price {
	return Price{Input: Dollars(input), CachedInput: Dollars(cached), CacheWrite: Dollars(write), Output: Dollars(output)}
}

// noon is a time at which no vendor has special hours.
var noon = time.Date(2026, time.December, 20, 12, 0, 0, 0, time.UTC)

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
		"deepseek-v4-flash":              price(0.15, 0.003, 0, 0.6), // the maker's, not a reseller's
	} {
		if m := NewCatalogue(nil).Find(Target{Model: name}, noon); !m.Priced || m.Configured || m.Price != want || m.Name != name || m.ContextTokens == 0 {
			t.Errorf("%s is %+v, want the price %+v", name, m, want)
		}
	}
	for _, name := range []string{"", "/", "llama3.2:3b", "gpt-4o-mini:online", "deepseek-r1:8b", "gemma-3", "claude-sonnet-4-5:online", strings.Repeat("a/", 100), "ft:gpt-4o-mini:acme::1", "kimi-for-coding"} {
		if m := NewCatalogue(nil).Lookup(name); m.Priced {
			t.Errorf("%q has the price %+v, want none", name, m.Price)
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
		"gpt-4o":                {Priced: true, Configured: true, Price: price(2, 1, 0, 10), ContextTokens: 128000, MaxOutputTokens: 8192},
	} {
		want.Name = name
		got := catalogue.Lookup(name)
		got.Origin, got.tariff = Origin{}, nil
		if got != want {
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
	if got, want := (Call{Model: listed}).worstCost(1000, 0), listed.cost(Usage{Input: 1000, CacheWrite: 1000}); got != want {
		t.Errorf("the worst case is %s, but writing it all to the cache costs %s", got, want)
	}
}

func TestTodaysModelsHaveAPrice(t *testing.T) {
	for _, name := range []string{
		"gpt-6-sol", "gpt-6.2-astra", "gpt-5.3-codex", "claude-opus-5-5", "claude-sonnet-5-5", "claude-haiku-5-5", "claude-fable-5-2",
		"mistral-large-latest", "mistral-small-latest", "codestral-latest", "grok-4.7", "gemini-4-argon", "anthropic/claude-opus-5",
		"text-embedding-3-small", "text-embedding-ada-002", "gemini-embedding-001", "mistral-embed", "voyage-3.5",
	} {
		if m := NewCatalogue(nil).Lookup(name); !m.Priced || m.Price.Input == 0 || m.Origin.Source != fromBuiltIn {
			t.Errorf("%s is %+v", name, m)
		}
	}
}

func TestVendorsAreKnownByHostAndByName(t *testing.T) {
	for said, want := range map[string]string{
		"https://api.openai.com/v1":                               "openai",
		"https://api.groq.com/openai/v1":                          "groq",
		"https://generativelanguage.googleapis.com/v1beta/openai": "google",
		"https://ACME.openai.azure.com/openai/v1":                 "azure",
		"https://api.anthropic.com":                               "anthropic",
		"https://openrouter.ai/api/v1":                            "openrouter",
		"http://127.0.0.1:11434/v1":                               "",
		"https://gateway.example/?to=https://api.openai.com/v1":   "",
		"xai": "x-ai", "Vertex": "google", "groq": "groq", "catwalk": "", "acme": "", "": "",
	} {
		if got := NewCatalogue(nil).Vendor(said); got != want {
			t.Errorf("%q is %q, want %q", said, got, want)
		}
	}
}

func TestACallCostsWhatItsUpstreamAsks(t *testing.T) {
	free := Override{Name: "*oss*", Input: new(0.0), Output: new(0.0)}
	half := Override{Name: "claude-opus-5", Input: new(2.5), Output: new(12.5)}
	mine := Override{Name: "mine", Input: new(1.0), CachedInput: new(0.1), Output: new(4.0)}
	long := Override{Name: "mine", AboveTokens: 1000, Input: new(2.0), Output: new(6.0)}
	there := Override{Name: "mine", Upstream: "there", Input: new(3.0)}
	otherwise := &Override{Input: new(7.0), Output: new(9.0)}
	million := Usage{Input: 1e6}
	const oss = "openai/gpt-oss-120b"
	for name, c := range map[string]struct {
		config, admin []Override
		otherwise     *Override
		target        Target
		usage         Usage
		want          float64
	}{
		"the vendor's own":       {target: Target{Model: oss, Vendor: "groq"}, usage: million, want: 0.33},
		"a reseller's":           {target: Target{Model: "gpt-4o", Vendor: "azure"}, usage: million, want: 2.5},
		"a long prompt":          {target: Target{Model: "gpt-5.4"}, usage: Usage{Input: 300_000, Output: 1000}, want: 1.5225},
		"the longest short one":  {target: Target{Model: "gpt-5.4"}, usage: Usage{Input: 272_000}, want: 0.68},
		"priority":               {target: Target{Model: "gpt-5.4"}, usage: Usage{Output: 1e6, ServiceTier: "priority"}, want: 30},
		"a tier with no price":   {target: Target{Model: "gpt-5.4"}, usage: Usage{Output: 1e6, ServiceTier: "scale"}, want: 15},
		"an hour in the cache":   {target: Target{Model: "claude-opus-5"}, usage: Usage{Input: 2e6, CacheWrite: 2e6, CacheWriteHour: 1e6}, want: 16.25},
		"searches":               {target: Target{Model: "claude-opus-5"}, usage: Usage{Searches: 3}, want: 0.03},
		"the cache's ratios":     {config: []Override{half}, target: Target{Model: half.Name}, usage: Usage{Input: 2e6, CachedInput: 1e6, CacheWrite: 1e6}, want: 0.25 + 3.125},
		"a service tier's ratio": {config: []Override{half}, target: Target{Model: half.Name}, usage: Usage{Input: 1e6, ServiceTier: "fast"}, want: 5},
		"a rate that is set":     {config: []Override{{Name: half.Name, CacheWrite: new(1.0)}}, target: Target{Model: half.Name}, usage: Usage{Input: 1e6, CacheWrite: 1e6}, want: 1},
		"a flat price by hand":   {config: []Override{{Name: "gpt-5.4", Input: new(1.0)}}, target: Target{Model: "gpt-5.4"}, usage: million, want: 1},
		"below a tier":           {config: []Override{long, mine}, target: Target{Model: "mine"}, usage: Usage{Input: 1000, Output: 1e6}, want: 4.001},
		"above a tier":           {config: []Override{mine, long}, target: Target{Model: "mine"}, usage: Usage{Input: 2e6, CachedInput: 1e6, Output: 1e6}, want: 8.2},
		"on one upstream":        {config: []Override{mine, there}, target: Target{Model: "mine", Upstream: "there"}, usage: Usage{Input: 1e6, Output: 1e6}, want: 7},
		"on another":             {config: []Override{there, mine}, target: Target{Model: "mine", Upstream: "here"}, usage: million, want: 1},
		"the admin API's":        {config: []Override{mine}, admin: []Override{{Name: "m*", Input: new(5.0)}}, target: Target{Model: "mine"}, usage: million, want: 5},
		"free at home":           {config: []Override{free}, target: Target{Model: oss}, usage: Usage{Input: 1e6, CostUSD: new(0.75)}, want: 0},
		"a fallback's price":     {config: []Override{free}, target: Target{Model: oss, Vendor: "groq", Fallback: true}, usage: million, want: 0.33},
		"a fallback's report":    {config: []Override{free}, target: Target{Model: oss, Fallback: true}, usage: Usage{CostUSD: new(0.75)}, want: 0.75},
		"a second free server":   {config: []Override{free}, target: Target{Model: oss, Fallback: true}, usage: million, want: 0},
		"the default":            {otherwise: otherwise, target: Target{Model: "new"}, usage: million, want: 7},
		"a report beats it":      {otherwise: otherwise, target: Target{Model: "new"}, usage: Usage{Input: 1e6, CostUSD: new(0.5)}, want: 0.5},
		"so does the table":      {otherwise: otherwise, target: Target{Model: "gpt-4o"}, usage: million, want: 2.5},
		"it completes a price":   {otherwise: otherwise, config: []Override{{Name: "new", Input: new(1.0)}}, target: Target{Model: "new"}, usage: Usage{Input: 1e6, Output: 1e6}, want: 10},
	} {
		m := Sources{Config: c.config, Admin: c.admin, Default: c.otherwise}.Catalogue().Find(c.target, noon)
		if got := m.cost(c.usage.sane()); got != Dollars(c.want) || !(Call{Model: m}).priced() || m.Unpriced(c.usage) {
			t.Errorf("%s: the cost is %s, want $%v; the model is %+v", name, got, c.want, m)
		}
	}
}

func TestAPriceIsThatOfTheCallsDayAndHour(t *testing.T) {
	catalogue := NewCatalogue(nil)
	for when, want := range map[string]float64{
		"2026-08-16T23:59:59Z": 0.14, "2026-08-17T00:00:00Z": 0.22, "2026-12-20T00:59:59Z": 0.15,
		"2026-12-20T01:00:00Z": 0.3, "2026-12-20T05:30:00+02:00": 0.3, "2026-12-20T04:00:00Z": 0.15,
	} {
		at, _ := time.Parse(time.RFC3339, when)
		if got := catalogue.Find(Target{Model: "deepseek-v4-flash"}, at).Price.Input; got != Dollars(want) {
			t.Errorf("at %s input costs %s, want $%v", when, got, want)
		}
	}
}

func TestAPriceThatIsChangedAfterwardsCounts(t *testing.T) {
	m := NewCatalogue(nil).Lookup("gpt-5.4")
	if terms := m.Terms(); !slices.Contains(terms, Term{AboveTokens: 272_000, Price: price(5, 0.5, 0, 22.5)}) || terms[0].Price != m.Price {
		t.Errorf("the terms are %+v", terms)
	}
	m.Price.Input = Dollar
	if got := m.cost(Usage{Input: 1e6}); got != Dollar || len(m.Terms()) != 1 {
		t.Errorf("the cost is %s and the terms are %+v", got, m.Terms())
	}
}

func TestNoCapIsNeededWhereTheHoldCoversTheLongestAnswer(t *testing.T) {
	catalogue := NewCatalogue([]Override{
		{Name: "mine", Input: new(1.0), Output: new(4.0), MaxOutputTokens: 65_536},
		{Name: "unsized", Input: new(1.0), Output: new(4.0), ContextTokens: 8192},
		{Name: "gpt-5-mini", MaxOutputTokens: 4096},
	})
	for _, c := range []struct {
		model     string
		dollars   float64
		hold, cap int64
	}{
		{"mine", 20, 65_536, 0},
		{"mine", 1, 25_000, 25_000},
		{"gpt-5", 20, 128_000, 0},
		{"gpt-4o-mini", 20, 128_000, 0}, // only its window is sure
		{"gpt-4o-mini", 1, 8192, 8192},
		{"gpt-5-mini", 20, 4096, 4096},
		{"unsized", 20, 16_384, 16_384},
	} {
		call := Call{Model: catalogue.Lookup(c.model), Uncapped: true}
		hold := call.wanted([]Limit{usd(int64(Dollars(c.dollars)), Day)})
		if limit := int64(call.capFor(hold)); hold != c.hold || limit != c.cap {
			t.Errorf("%s on $%v holds %d with the cap %d, want %d and %d", c.model, c.dollars, hold, limit, c.hold, c.cap)
		}
	}
}

func BenchmarkLookupOfANewName(b *testing.B) {
	for b.Loop() {
		NewCatalogue(nil).Lookup("acme/unknown-2026-01-01")
	}
}

func BenchmarkLookup(b *testing.B) {
	catalogue := NewCatalogue([]Override{{Name: "local-*", Input: new(0.0), Output: new(0.0)}})
	for b.Loop() {
		catalogue.Lookup("gpt-4o-mini-2024-07-18")
	}
}

func TestAZeroCatalogueHasTheBuiltInPrices(t *testing.T) {
	if m := new(Catalogue).Lookup("gpt-4o"); !m.Priced {
		t.Errorf("got %+v", m)
	}
}
