package pricetable

import (
	"strconv"
	"strings"
	"time"
)

// An Entry is one vendor's line for one model. Sizes that are unknown are zero.
type Entry struct {
	Table      *Table
	Vendor, ID string

	Window int // the most tokens in a call
	Cap    int // an output cap that it takes
	Most   int // the longest answer that it can write

	terms []term
}

// A term is rates and when they hold. Days and times are UTC, and compare as text.
type term struct {
	from, opens, closes string
	tier                string
	rates               Rates
}

// parseEntry reads a line from its sizes on.
func parseEntry(fields string) (e Entry) {
	sizes, terms, _ := strings.Cut(fields, "\t")
	for word := range strings.FieldsSeq(sizes) {
		name, value, _ := strings.Cut(word, "=")
		switch size, _ := strconv.Atoi(value); name {
		case "window":
			e.Window = size
		case "cap":
			e.Cap = size
		case "most":
			e.Cap, e.Most = size, size
		}
	}
	for words := range strings.SplitSeq(terms, "\t") {
		e.terms = append(e.terms, parseTerm(words))
	}
	return e
}

func parseTerm(words string) (t term) {
	for word := range strings.FieldsSeq(words) {
		switch name, value, _ := strings.Cut(word, "="); name {
		case "from":
			t.from = value
		case "hours":
			t.opens, t.closes, _ = strings.Cut(value, "-")
		case "tier":
			t.tier = value
		default:
			t.rates.set(name, value)
		}
	}
	return t
}

const hourAndMinute = "15:04"

func (t *term) holds(at time.Time) bool {
	day, now := at.UTC().Format(time.DateOnly), at.UTC().Format(hourAndMinute)
	switch {
	case day < t.from:
		return false
	case t.closes < t.opens: // over midnight
		return now >= t.opens || now < t.closes
	}
	return t.opens == "" || now >= t.opens && now < t.closes
}

// At returns the standard rates at a time, and those of each service tier. Of
// standard terms the last that holds counts; of a tier's, the first for each kind.
func (e *Entry) At(at time.Time) (standard Rates, tiers map[string]*Rates) {
	standard = e.terms[0].rates
	for _, t := range e.terms {
		switch {
		case !t.holds(at):
		case t.tier == "":
			standard = t.rates
		case tiers == nil:
			tiers = map[string]*Rates{t.tier: &t.rates}
		case tiers[t.tier] == nil:
			tiers[t.tier] = &t.rates
		default:
			tiers[t.tier].Fill(&t.rates)
		}
	}
	for _, rates := range tiers {
		rates.Fill(&standard)
	}
	return standard, tiers
}

func (e *Entry) free() bool {
	for _, t := range e.terms {
		for _, rate := range t.rates {
			if rate.At(0) > 0 {
				return false
			}
		}
	}
	return true
}
