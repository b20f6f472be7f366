package budgets

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
)

// Model is what is known of a model, on one upstream and at one time. Numbers
// that are unknown are zero.
type Model struct {
	Name            string // as it was asked for
	Priced          bool   // Price is known, though it may be zero
	Configured      bool   // Price is the operator's, and so beats what an upstream reports
	Price           Price  // for a short prompt and the standard service; changing it drops all other [Model.Terms]
	ContextTokens   int
	MaxOutputTokens int
	Upstream        string
	Origin          Origin

	inputOnly bool // Price is good only for calls without output
	tariff    *tariff
}

// An Origin says where a price is from.
type Origin struct {
	Source string // admin, config, feed, built-in, catwalk or default; empty if there is no price

	// These name the model's line in a table, also where an override lies on top of it.
	Vendor, Model string
	Date          time.Time
}

const (
	fromAdmin   = "admin"
	fromConfig  = "config"
	fromFeed    = "feed"
	fromBuiltIn = "built-in"
	fromCatwalk = "catwalk"
	fromDefault = "default"
)

// A Term is the price of the calls that have more input than AboveTokens, in a
// service tier or else in the standard one.
type Term struct {
	AboveTokens int64
	ServiceTier string
	Price       Price
}

// Terms lists the model's prices, beginning with Price.
func (m Model) Terms() []Term {
	if m.rates("") == nil {
		return []Term{{Price: m.Price}}
	}
	var terms []Term
	for _, tier := range append([]string{""}, slices.Sorted(maps.Keys(m.tariff.tiers))...) {
		thresholds := map[int64]bool{0: true}
		for _, rate := range m.rates(tier) {
			for _, step := range rate {
				thresholds[step.Above] = true
			}
		}
		for _, above := range slices.Sorted(maps.Keys(thresholds)) {
			terms = append(terms, Term{above, tier, priceAt(m.rates(tier), above+1)})
		}
	}
	return terms
}

// PriceOf is the one of the model's [Model.Terms] that holds for u.
func (m Model) PriceOf(u Usage) Price {
	if rates := m.rates(u.ServiceTier); rates != nil {
		return priceAt(rates, u.Input)
	}
	return m.Price
}

const (
	framingTokens    = 32     // what a chat template may add beyond the messages' own JSON
	attachmentTokens = 12_288 // the allowance for an image or a file
	// gpt-4o-mini counts an image at some thirty times the usual number of tokens.
	miniAttachmentTokens = 50_000
	widestWindow         = 1 << 20 // that of a model whose own is unknown
)

// InputBound is the most input tokens that a call is taken to count: one for
// each byte of text, since no tokenizer makes more, and an allowance for each
// image or file. A long file is above that allowance, but within [Model.MostInput].
func (m Model) InputBound(textBytes, attachments int) int64 {
	allowance := int64(attachmentTokens)
	if attachments > 0 && strings.Contains(m.Name, "gpt-4o-mini") {
		allowance = miniAttachmentTokens
	}
	return framingTokens + int64(textBytes) + int64(attachments)*allowance
}

// MostInput is the most tokens that the model can read in one call, whatever it is sent.
func (m Model) MostInput() int64 {
	if m.tariff == nil {
		return int64(cmp.Or(m.ContextTokens, widestWindow))
	}
	return int64(cmp.Or(m.tariff.mostInput, widestWindow))
}

// cost is what u, which is sane, is charged.
func (m Model) cost(u Usage) Money {
	if u.reportsCost() && !m.Configured {
		return min(Dollars(*u.CostUSD), maxCost)
	}
	return m.listCost(u)
}

// Unpriced reports whether the cost of u is unknown, and so counts as nothing.
func (m Model) Unpriced(u Usage) bool {
	return (!m.Priced || m.inputOnly && u.Output > 0) && (!u.reportsCost() || m.Configured)
}
