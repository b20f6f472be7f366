package budgets

import (
	"errors"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

func TestWindowsFollowTheUTCCalendar(t *testing.T) {
	// In UTC this is Sunday, 31 December 2028, at 22:30:15.
	now := time.Date(2029, time.January, 1, 4, 0, 15, 0, time.FixedZone("", 5*3600+1800))
	for window, want := range map[Window][2]string{
		Minute: {"2028-12-31 22:31:00", "2028-12-31 22:32:00"},
		Hour:   {"2028-12-31 23:00:00", "2029-01-01 00:00:00"},
		Day:    {"2029-01-01 00:00:00", "2029-01-02 00:00:00"},
		Week:   {"2029-01-01 00:00:00", "2029-01-08 00:00:00"},
		Month:  {"2029-01-01 00:00:00", "2029-02-01 00:00:00"},
	} {
		end := window.end(now)
		if got := [2]string{end.Format(time.DateTime), window.end(end).Format(time.DateTime)}; got != want {
			t.Errorf("%s ends at %v, want %v", window, got, want)
		}
	}
}

func TestTheOutputCap(t *testing.T) {
	sized := func(tokens int) Model {
		m := cheap
		m.MaxOutputTokens = tokens
		return m
	}
	rich := usd(int64(Dollar), Day)
	for name, c := range map[string]struct {
		call  Call
		limit Limit
		want  int64
	}{
		"the client's":            {Call{Model: sized(100), MaxOutput: 50_000}, usd(200_000, Day), 50_000},
		"else the model's":        {Call{Model: sized(64_000)}, rich, 64_000},
		"else 16,384":             {Call{Model: cheap}, rich, 16_384},
		"a tenth of the money":    {Call{Model: cheap, Input: 999}, usd(100_000, Day), 5000},
		"a tenth of the tokens":   {Call{Model: cheap}, Limit{Unit: Tokens, Per: Day, Amount: 30_000}, 3000},
		"a tenth for all choices": {Call{Model: cheap, N: 2}, usd(100_000, Day), 2500},
		"at least 1,024":          {Call{Model: cheap}, usd(5000, Day), 1024},
		"unless the model can't":  {Call{Model: sized(512)}, usd(5000, Day), 512},
		"a free model's own":      {Call{}, usd(1, Day), 16_384},
		"none for embeddings":     {Call{Model: cheap, NoOutput: true}, rich, 0},
	} {
		if got := c.call.wanted([]Limit{c.limit}); got != c.want {
			t.Errorf("%s: the cap is %d, want %d", name, got, c.want)
		}
	}
}

func TestMoneyIsShownExactly(t *testing.T) {
	for amount, want := range map[Money]string{0: "$0.00", Dollars(20): "$20.00", Dollars(0.1): "$0.10", 75_000: "$0.000075", -1: "-$0.000000001"} {
		if got := amount.String(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestScreen(t *testing.T) {
	for _, c := range []struct{ body, underUSD, underAllowlist string }{
		{`{"service_tier":"flex","audio":null,"modalities":["text"],"plugins":[],"enable_search":false}`, "", ""},
		{`{"tools":[{"type":"function","function":{"parameters":{"type":"object"}}},{"type":"custom"}]}`, "", ""},
		{`{"service_tier":"priority"}`, "service_tier", ""},
		{`{"service_tier":"priorit\u0079"}`, "service_tier", ""},
		{`{"modalities":["text","audio"]}`, "modalities", ""},
		{`{"web_search_options":{}}`, "web_search_options", ""},
		{`{"plugins":[{"id":"web"}]}`, "plugins", ""},
		{`{"tools":[{"type":"function"},{"type":"browser_search"}]}`, "tools", ""},
		{`{"tools":[{"type":"function","type":"web_search"}]}`, "tools", ""},
		{`{"n_predict":-1}`, "n_predict", ""},
		{`{"models":["dear"]}`, "models", "models"},
	} {
		blamed := func(unit Unit, allowlisted bool) string {
			field := func(name string) []byte { return []byte(gjson.Get(c.body, name).Raw) }
			if err, ok := errors.AsType[*FieldError](Screen(field, []Limit{{Unit: unit}}, allowlisted)); ok {
				return err.Field
			}
			return ""
		}
		got := [3]string{blamed(USD, false), blamed(Requests, true), blamed(Requests, false)}
		if want := [3]string{c.underUSD, c.underAllowlist, ""}; got != want {
			t.Errorf("%s: refused for %q, want %q", c.body, got, want)
		}
	}
}
