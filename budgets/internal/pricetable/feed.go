package pricetable

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"
)

// maxUSD is the most that a million tokens, or a thousand of anything else, can cost.
const maxUSD = 100_000

// The parts of genai-prices' format that bear on a price.
type (
	feedVendor struct {
		ID        string      `json:"id"`
		Address   string      `json:"api_pattern"`
		Aliases   clause      `json:"provider_match"`
		Makes     clause      `json:"model_match"`
		Fallbacks []string    `json:"fallback_model_providers"`
		Models    []feedModel `json:"models"`
	}
	feedModel struct {
		ID       string          `json:"id"`
		Match    clause          `json:"match"`
		Window   json.Number     `json:"context_window"`
		Prices   json.RawMessage `json:"prices"` // those of one term, or a list of terms
		Variants []feedTerm      `json:"price_variants"`
	}
	feedTerm struct {
		Constraint map[string]any             `json:"constraint"`
		When       map[string]any             `json:"when"`
		Prices     map[string]json.RawMessage `json:"prices"`
	}
	clause struct {
		Equals     string   `json:"equals"`
		StartsWith string   `json:"starts_with"`
		EndsWith   string   `json:"ends_with"`
		Contains   string   `json:"contains"`
		Regex      string   `json:"regex"`
		Or         []clause `json:"or"`
		And        []clause `json:"and"`
	}
)

// errUnusable marks a model that is left out: it has no price for its input,
// or is billed under a condition that is newer than this program.
var errUnusable = errors.New("the model's price cannot be used")

// FromFeed makes a table of JSON in genai-prices' format: a list of providers,
// or an object that has one.
func FromFeed(feed []byte, date time.Time) (*Table, error) {
	var document struct {
		Providers []feedVendor `json:"providers"`
	}
	var into any = &document
	feed = bytes.TrimSpace(bytes.TrimPrefix(feed, []byte("\ufeff")))
	if bytes.HasPrefix(feed, []byte("[")) {
		into = &document.Providers
	}
	if err := json.Unmarshal(feed, into); err != nil {
		return nil, fmt.Errorf("it is not JSON in genai-prices' format: %w", err)
	}
	var text strings.Builder
	fmt.Fprintf(&text, "date\t%s\n", date.UTC().Format(time.DateOnly))
	for _, v := range document.Providers {
		if err := v.write(&text); err != nil {
			return nil, err
		}
	}
	t, err := Parse(text.String())
	if err == nil && t.Len() == 0 {
		return nil, errors.New("it prices no model")
	}
	return t, err
}

var vendorID = regexp.MustCompile(`^[\w.-]{0,63}[a-z0-9]$`)

func (v feedVendor) write(text *strings.Builder) error {
	v.ID = strings.ToLower(v.ID)
	if !vendorID.MatchString(v.ID) || v.ID == Catwalk {
		return fmt.Errorf("%.80q is not a provider's id", v.ID)
	}
	fallbacks := slices.DeleteFunc(v.Fallbacks, func(id string) bool { return !isWord(id) })
	fmt.Fprintf(text, "@%s\t%s\t%s\t%s\t%s\n", v.ID, expression(v.Address), v.Aliases.pattern(), v.Makes.pattern(), strings.Join(fallbacks, " "))
	for _, m := range v.Models {
		line, err := m.line()
		if err != nil && !errors.Is(err, errUnusable) {
			return fmt.Errorf("%.80s at %s: %w", m.ID, v.ID, err)
		}
		text.WriteString(line)
	}
	return nil
}

func (m feedModel) line() (string, error) {
	// A line that began with @ would be a vendor's, and an id is only shown.
	id, names := strings.TrimLeft(strings.ToLower(m.ID), "@"), m.Match.pattern()
	if reflect.ValueOf(m.Match).IsZero() { // as in a feed that was written by hand
		names = "=" + strings.ToLower(m.ID)
	}
	if !isWord(id) || names == "" {
		return "", errUnusable
	}
	fields := []string{id, names, ""}
	if names == "="+id {
		fields[1] = ""
	}
	if window := count(m.Window); window > 0 {
		fields[2] = fmt.Sprint("window=", window)
	}
	terms, err := m.terms()
	if err != nil {
		return "", err
	}
	for _, t := range terms {
		words, err := t.words()
		if err != nil {
			return "", err
		}
		fields = append(fields, words)
	}
	return strings.Join(fields, "\t") + "\n", nil
}

// terms lists the standard terms, and then the variants that a response can report.
func (m feedModel) terms() ([]feedTerm, error) {
	terms := make([]feedTerm, 1)
	var into any = &terms[0].Prices
	if bytes.HasPrefix(m.Prices, []byte("[")) {
		into = &terms
	}
	if json.Unmarshal(m.Prices, into) != nil || len(terms) == 0 || terms[0].Prices == nil {
		return nil, errors.New("its prices are missing or malformed")
	}
	for _, variant := range m.Variants {
		if len(variant.When) == 1 && isWord(variant.tier()) && len(variant.Prices) > 0 {
			terms = append(terms, variant)
		}
	}
	return terms, nil
}

func (t feedTerm) tier() string {
	tier, _ := cmp.Or(t.When["service_tier"], t.When["speed"]).(string)
	return tier
}

func (t feedTerm) words() (string, error) {
	words, err := t.condition()
	if err != nil {
		return "", err
	}
	var rates Rates
	for k, kind := range kinds {
		if rates[k], err = readRate(t.Prices[kind.inFeed]); err != nil {
			return "", fmt.Errorf("%s %w", kind.inFeed, err)
		}
		if strings.HasSuffix(kind.inFeed, "_kcount") {
			rates[k] = rates[k].Times(1000)
		}
	}
	switch {
	case t.tier() != "":
		words += "tier=" + t.tier() + " "
	case len(t.Prices) == 0:
		rates[Input] = Rate{{}}
	case rates[Input] == nil && (rates[Output] != nil || rates[Request] == nil): // a missing price must not make input free
		return "", errUnusable
	}
	return words + rates.String(), nil
}

func (t feedTerm) condition() (words string, err error) {
	var opens, closes string
	for name, value := range t.Constraint {
		switch text, _ := value.(string); name {
		case "type":
		case "start_date":
			if _, bad := time.Parse(time.DateOnly, text); bad != nil {
				err = fmt.Errorf("start_date is %.80q; write a day such as 2027-06-30", text)
			}
			words = "from=" + text + " "
		case "start_time":
			opens = text
		case "end_time":
			closes = text
		default:
			return "", errUnusable
		}
	}
	if opens != "" || closes != "" {
		opens, badStart := timeOfDay(opens)
		closes, badEnd := timeOfDay(closes)
		words, err = words+"hours="+opens+"-"+closes+" ", cmp.Or(err, badStart, badEnd)
	}
	return words, err
}

func timeOfDay(text string) (string, error) {
	t, err := time.Parse("15:04:05Z07:00", text)
	if err != nil {
		t, err = time.Parse(time.TimeOnly, text)
	}
	return t.UTC().Format(hourAndMinute), err
}

// count reads a number of tokens, also as a data frame writes it: 128000.0.
func count(number json.Number) int64 {
	n, _ := number.Float64()
	return int64(min(max(n, -1), 1<<53))
}

// readRate reads a number, or a base with tiers.
func readRate(raw json.RawMessage) (Rate, error) {
	var price struct {
		Base  json.Number `json:"base"`
		Tiers []struct {
			Start json.Number `json:"start"`
			Price json.Number `json:"price"`
		} `json:"tiers"`
	}
	var into any = &price.Base
	switch {
	case raw == nil || string(raw) == "null":
		return nil, nil
	case raw[0] == '{':
		into = &price
	}
	fault := json.Unmarshal(raw, into)
	var rate Rate
	add := func(above int64, number json.Number) {
		usd, err := number.Float64()
		if err != nil || usd < 0 || usd > maxUSD || above < 0 {
			fault = errUnusable
		}
		rate = append(rate, Step{above, usd})
	}
	add(0, price.Base)
	for _, tier := range price.Tiers {
		add(count(tier.Start), tier.Price)
	}
	if fault != nil {
		return nil, fmt.Errorf("is %.80s, which is not a price from 0 to %d", raw, maxUSD)
	}
	slices.SortStableFunc(rate, func(a, b Step) int { return cmp.Compare(a.Above, b.Above) })
	return rate, nil
}

func (c clause) pattern() string { return strings.Join(c.alternatives(), " ") }

// maxAlternatives bounds what an "and" of "or"s multiplies out to.
const maxAlternatives = 256

func (c clause) alternatives() (all []string) {
	for _, test := range []string{"=" + c.Equals, "^" + c.StartsWith, "$" + c.EndsWith, "*" + c.Contains} {
		if len(test) > 1 && isWord(test) {
			return []string{strings.ToLower(test)}
		}
	}
	if e := expression(c.Regex); e != "" {
		tests := "~" + e
		for _, at := range lookahead.FindAllStringIndex(c.Regex, -1) { // A(?!B)C is AC, but not AB
			tests += "&!" + expression(c.Regex[:at[0]]+"(?:"+c.Regex[at[0]+len("(?!"):at[1]])
		}
		return []string{tests}
	}
	for _, or := range c.Or {
		all = append(all, or.alternatives()...)
	}
	for i, and := range c.And {
		next := and.alternatives()
		if i == 0 {
			all = next
			continue
		}
		var joined []string
		for _, a := range all {
			for _, b := range next[:min(len(next), maxAlternatives-len(joined))] {
				joined = append(joined, a+"&"+b)
			}
		}
		all = joined
	}
	return all
}

// lookahead finds a (?!...), which Go lacks.
var lookahead = regexp.MustCompile(`\(\?!(?:[^()]|\([^()]*\))*\)`)

// expression returns a regular expression without its lookaheads, or "" if it cannot stand in a table.
func expression(text string) string {
	text = lookahead.ReplaceAllString(text, "")
	if _, err := regexp.Compile(text); err != nil || !isWord(text) {
		return ""
	}
	return text
}

// isWord reports whether text has none of the table's separators.
func isWord(text string) bool {
	return text != "" && len(text) <= 1024 && !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' || r == '&' })
}
