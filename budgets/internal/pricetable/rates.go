package pricetable

import (
	"slices"
	"strconv"
	"strings"
)

// A Kind is something that a vendor counts and bills.
type Kind int

// The kinds. Each comes after its [Kind.Whole].
const (
	Input Kind = iota
	CacheRead
	CacheWrite
	CacheWriteHour
	AudioInput
	Output
	Reasoning
	AudioOutput
	ImageOutput
	Search
	Request
	Kinds
)

var kinds = [Kinds]struct {
	name, inFeed string
	whole        Kind
}{
	Input:          {"in", "input_mtok", Input},
	CacheRead:      {"read", "cache_read_mtok", Input},
	CacheWrite:     {"write", "cache_write_mtok", Input},
	CacheWriteHour: {"write1h", "cache_write_1h_mtok", CacheWrite},
	AudioInput:     {"audioin", "input_audio_mtok", Input},
	Output:         {"out", "output_mtok", Output},
	Reasoning:      {"reasoning", "output_reasoning_mtok", Output},
	AudioOutput:    {"audioout", "output_audio_mtok", Output},
	ImageOutput:    {"imageout", "output_image_mtok", Output},
	Search:         {"search", "web_searches_kcount", Search},
	Request:        {"request", "requests_kcount", Request},
}

// Whole is the kind that k is a part of, or else k.
func (k Kind) Whole() Kind { return kinds[k].whole }

// A Step is the dollars that a million cost in a call whose input is above so many tokens.
type Step struct {
	Above int64
	USD   float64
}

// A Rate is steps in rising order, of which the first holds from the start. It is nil if not given.
type Rate []Step

// At is the price in a call with so much input.
func (r Rate) At(input int64) (usd float64) {
	for i, step := range r {
		if i == 0 || input > step.Above {
			usd = step.USD
		}
	}
	return usd
}

// Most is the highest price in any call with up to so much input.
func (r Rate) Most(input int64) (usd float64) {
	for i, step := range r {
		if i == 0 || input > step.Above {
			usd = max(usd, step.USD)
		}
	}
	return usd
}

// Times returns r with every price multiplied.
func (r Rate) Times(factor float64) Rate {
	r = slices.Clone(r)
	for i := range r {
		r[i].USD *= factor
	}
	return r
}

// Rates has a rate for each kind.
type Rates [Kinds]Rate

// Of is the rate of k, or, if that is not given, of its whole.
func (rs *Rates) Of(k Kind) Rate {
	for rs[k] == nil && k != k.Whole() {
		k = k.Whole()
	}
	return rs[k]
}

// Fill takes from other the rates that rs lacks.
func (rs *Rates) Fill(other *Rates) {
	for k, rate := range other {
		if rs[k] == nil {
			rs[k] = rate
		}
	}
}

// String gives the words of a term.
func (rs *Rates) String() string {
	var words []string
	for k, rate := range rs {
		word := kinds[k].name + "="
		for i, step := range rate {
			if i > 0 {
				word += "," + strconv.FormatInt(step.Above, 10) + ":"
			}
			word += strconv.FormatFloat(step.USD, 'g', 9, 64)
		}
		if rate != nil {
			words = append(words, word)
		}
	}
	return strings.Join(words, " ")
}

// set reads one word of a term.
func (rs *Rates) set(name, value string) {
	for k, kind := range kinds {
		if kind.name != name {
			continue
		}
		for step := range strings.SplitSeq("0:"+value, ",") {
			above, usd, _ := strings.Cut(step, ":")
			var s Step
			s.Above, _ = strconv.ParseInt(above, 10, 64)
			s.USD, _ = strconv.ParseFloat(usd, 64)
			rs[k] = append(rs[k], s)
		}
	}
}
