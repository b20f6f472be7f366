package budgets

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// feedOf is a feed in which OpenAI has one model, at the given prices.
func feedOf(model, prices string) string {
	return fmt.Sprintf(`[{"id":"openai","models":[{"id":%[1]q,"match":{"equals":%[1]q},"prices":%s}]}]`, model, prices)
}

func TestAFeedLiesOnTopOfTheBuiltInTable(t *testing.T) {
	const text = `{"units":{},"providers":[{"id":"OpenAI","models":[
		{"id":"Mine","prices":{"input_mtok":1,"output_mtok":1}},
		{"id":"gpt-4o","match":{"or":[{"equals":"GPT-4o"},{"and":[{"starts_with":"gpt-4o"},{"ends_with":"-x"}]}]},"prices":[
			{"prices":{"input_mtok":"3","output_mtok":{"base":9,"tiers":[{"start":50,"price":20},{"start":10,"price":12}]},"new_unit":1}},
			{"constraint":{"start_time":"23:00:00+01:00","end_time":"02:00:00Z"},"prices":{"input_mtok":1,"output_mtok":2}}]},
		{"id":"gpt-4.1","match":{"equals":"gpt-4.1"},"prices":[{"constraint":{"weekdays":[1]},"prices":{"input_mtok":1}}]},
		{"id":"tab\tname","match":{"equals":"x\n@openai"},"prices":{"input_mtok":1}}]}]}`
	feed, err := ReadFeed([]byte("\ufeff"+text), noon)
	if err != nil {
		t.Fatal(err)
	}
	stored, _ := feed.MarshalText()
	feed = new(Feed)
	if err := feed.UnmarshalText(stored); err != nil || feed.Len() != 2 {
		t.Fatalf("the stored form is %q: %v", stored, err)
	}
	catalogue := Sources{Feed: feed}.Catalogue()
	for _, c := range []struct {
		model  string
		at     time.Time
		source string
		want   Price
	}{
		{"gpt-4o", noon, fromFeed, price(3, 3, 0, 12)},
		{"gpt-4o-new-x", noon, fromFeed, price(3, 3, 0, 12)},
		{"gpt-4o", noon.Add(10 * time.Hour), fromFeed, price(1, 1, 0, 2)},
		{"mine", noon, fromFeed, price(1, 1, 0, 1)},
		{"gpt-4.1", noon, fromBuiltIn, price(2, 0.5, 0, 8)},
	} {
		m := catalogue.Find(Target{Model: c.model}, c.at)
		if got := m.PriceOf(Usage{Input: 11}); got != c.want || m.Origin.Source != c.source {
			t.Errorf("%s costs %+v by %+v, want %+v", c.model, got, m.Origin, c.want)
		}
	}
}

func TestAFeedFromBeforeTheBuiltInTableIsIgnored(t *testing.T) {
	feed, err := ReadFeed([]byte(feedOf("gpt-4o", `{"input_mtok":3,"output_mtok":9}`)), noon.AddDate(-1, 0, 0))
	if err != nil {
		t.Fatal(err)
	}
	if origin := (Sources{Feed: feed}).Catalogue().Lookup("gpt-4o").Origin; origin.Source != fromBuiltIn {
		t.Errorf("the price is from %+v", origin)
	}
}

func TestAFeedMayWriteCountsAsFractionsButNotLeaveInputUnpriced(t *testing.T) {
	feed, err := ReadFeed([]byte(`[{"id":"acme","models":[
		{"id":"whole","context_window":128000.0,"prices":{"input_mtok":{"base":1,"tiers":[{"start":1e3,"price":2}]},"output_mtok":9}},
		{"id":"half","prices":{"input_mtok":null,"output_mtok":9}}]}]`), noon)
	if err != nil {
		t.Fatal(err)
	}
	catalogue := Sources{Feed: feed}.Catalogue()
	whole := catalogue.Find(Target{Model: "whole", Vendor: "acme"}, noon)
	if long := whole.PriceOf(Usage{Input: 1001}); whole.ContextTokens != 128000 || long.Input != Dollars(2) {
		t.Errorf("the window is %d, and a long prompt costs %+v", whole.ContextTokens, long)
	}
	if half := catalogue.Find(Target{Model: "half", Vendor: "acme"}, noon); half.Priced {
		t.Errorf("a model without a price for input costs %+v", half.Price)
	}
}

func TestABadFeedIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"":                                    "not JSON",
		"<html>":                              "not JSON",
		`[{"id":"openai","models":[`:          "not JSON",
		`[]`:                                  "no model",
		`{"error":"busy"}`:                    "no model",
		`[{"id":"a\nb"}]`:                     "not a provider's id",
		feedOf("new", `null`):                 "missing",
		feedOf("new", `[]`):                   "missing",
		feedOf("new", `{"input_mtok":-1}`):    "not a price",
		feedOf("new", `{"input_mtok":1e9}`):   "not a price",
		feedOf("new", `{"input_mtok":"NaN"}`): "not a price",
		feedOf("new", `{"input_mtok":{"tiers":[]}}`):                        "not a price",
		feedOf("new", `[{"constraint":{"start_date":"soon"},"prices":{}}]`): "soon",
		feedOf("gpt-4o", `{}`):                                              "implausible",
		feedOf("gpt-4o", `{"input_mtok":2.5}`):                              "implausible",
		feedOf("gpt-4o", `{"input_mtok":2500,"output_mtok":10}`):            "implausible",
		feedOf("gpt-4o", `{"input_mtok":2.5e-6,"output_mtok":1e-5}`):        "implausible",
	} {
		if _, err := ReadFeed([]byte(text), noon); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", text, err, want)
		}
	}
}

func TestOneImplausiblePriceAmongManyIsLeftOut(t *testing.T) {
	sound := strings.Repeat(`,{"id":"gpt-4.1","match":{"equals":"gpt-4.1"},"prices":{"input_mtok":3,"output_mtok":9}}`, 60)
	feed, err := ReadFeed([]byte(`[{"id":"openai","models":[{"id":"gpt-4o","match":{"equals":"gpt-4o"},"prices":{}}`+sound+`]}]`), noon)
	if err != nil || fmt.Sprint(feed.Doubted) != "[gpt-4o at openai]" {
		t.Fatalf("got %+v, %v", feed, err)
	}
	catalogue := Sources{Feed: feed}.Catalogue()
	if kept, taken := catalogue.Lookup("gpt-4o").Price.Input, catalogue.Lookup("gpt-4.1").Price.Input; kept != Dollars(2.5) || taken != Dollars(3) {
		t.Errorf("the prices are %s and %s", kept, taken)
	}
}
