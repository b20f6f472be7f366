// Package pricetable keeps vendors' prices as lines of text, and searches them
// in place. So the built-in table costs neither heap nor start-up time, and a
// feed is stored and read in the same form. Tabs part a line's fields:
//
//	date   2026-12-15
//	@VENDOR  ADDRESS  ALIASES  MAKES  FALLBACKS
//	MODEL    NAMES    SIZES    TERM...
//
// ADDRESS is a regular expression for the vendor's base URLs. ALIASES, MAKES
// and NAMES are patterns: of the vendor's other ids, of the models that it
// makes, and of a model's names. FALLBACKS are the vendors whose models it
// resells at their prices. SIZES and each TERM are name=value words. A term has
// rates, and may hold only from a day, in some hours or for a service tier:
//
//	from=2026-10-12 tier=flex in=1.25,272000:2.5 out=7.5
package pricetable

import (
	_ "embed"
	"errors"
	"iter"
	"slices"
	"strings"
	"sync"
	"time"
)

//go:generate go run ./generate ../../../.tools/prices/bin/python

//go:embed table.tsv
var builtIn string

// BuiltIn is the table that ships with the program.
var BuiltIn = sync.OnceValue(func() *Table {
	t, _ := Parse(builtIn) // a test reads all of it
	return t
})

// Catwalk is the section that has what genai-prices lacks: the longest answers,
// and some resellers' models.
const Catwalk = "catwalk"

// A Table is the prices of one day. It is safe for concurrent use.
type Table struct {
	Date time.Time

	text    string
	vendors []vendor
}

type vendor struct {
	head           string // its whole line
	id, address    string
	aliases, makes pattern
	fallbacks      string
	lines          string
}

// Parse finds the vendors in a table's text. Models are read when they are asked for.
func Parse(text string) (*Table, error) {
	sections := strings.SplitAfter(text, "\n@")
	for i, section := range sections {
		sections[i] = strings.TrimSuffix(section, "@")
	}
	_, day, _ := strings.Cut("\n"+sections[0], "\ndate\t")
	date, err := time.Parse(time.DateOnly, strings.TrimSpace(day))
	if err != nil {
		return nil, errors.New("the table of prices has no date")
	}
	t := &Table{Date: date, text: text}
	for _, section := range sections[1:] {
		head, lines, _ := strings.Cut(section, "\n")
		f := append(strings.Split(head, "\t"), "", "", "", "")
		t.vendors = append(t.vendors, vendor{
			head: head, id: f[0], address: f[1], aliases: pattern(f[2]), makes: pattern(f[3]), fallbacks: f[4], lines: lines,
		})
	}
	return t, nil
}

// String returns the text that Parse reads.
func (t *Table) String() string { return t.text }

// Len is the number of models.
func (t *Table) Len() (n int) {
	for _, v := range t.vendors {
		for range strings.Lines(v.lines) {
			n++
		}
	}
	return n
}

// Tables are searched in order, so that a feed need not have every model.
type Tables []*Table

func (ts Tables) vendors() iter.Seq2[*Table, *vendor] {
	return func(yield func(*Table, *vendor) bool) {
		for _, t := range ts {
			for i := range t.vendors {
				if !yield(t, &t.vendors[i]) {
					return
				}
			}
		}
	}
}

func (ts Tables) first(fits func(*vendor) bool) *vendor {
	for _, v := range ts.vendors() {
		if v.id != Catwalk && fits(v) {
			return v
		}
	}
	return &vendor{}
}

// Vendors lists the ids, in order.
func (ts Tables) Vendors() []string {
	var ids []string
	for _, v := range ts.vendors() {
		if v.id != Catwalk {
			ids = append(ids, v.id)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// VendorNamed returns the id that name stands for, or "".
func (ts Tables) VendorNamed(name string) string {
	name = strings.ToLower(name)
	if v := ts.first(func(v *vendor) bool { return v.id == name }); v.id != "" {
		return v.id
	}
	return ts.first(func(v *vendor) bool { return v.aliases.matches(name, false) }).id
}

// VendorAt returns the id of the vendor that answers at a base URL, or "".
func (ts Tables) VendorAt(baseURL string) string {
	address := strings.ToLower(baseURL) + "/"
	return ts.first(func(v *vendor) bool { return v.address != "" && search("^(?:"+v.address+")", address) }).id
}

// Find returns what a vendor asks for a model, whose name is in lower case.
func (ts Tables) Find(vendorID, name string) (Entry, bool) {
	fallbacks := ts.first(func(v *vendor) bool { return v.id == vendorID && v.fallbacks != "" }).fallbacks
	for id := range strings.FieldsSeq(vendorID + " " + fallbacks) {
		if e, ok := ts.find(id, name, false); ok {
			return e, true
		}
	}
	return Entry{}, false
}

// makers are asked for a name that no vendor claims, such as an embedding model's.
var makers = []string{"openai", "anthropic", "google", "mistral"}

// Guess is Find where the vendor is unknown. A name with a slash is taken for
// OpenRouter's, and any other for its maker's. A guess never makes a model free
// unless its name says so, and never takes a tag such as :8b or :online for the
// plain model.
func (ts Tables) Guess(name string) (Entry, bool) {
	maker := ts.first(func(v *vendor) bool { return v.makes.matches(name, false) }).id
	sellers := slices.Concat([]string{maker}, makers, []string{Catwalk})
	if strings.Contains(name, "/") {
		sellers = []string{"openrouter", maker, Catwalk}
	}
	for _, id := range sellers {
		e, ok := ts.find(id, name, strings.Contains(name, ":") || id != maker)
		if ok && (!e.free() || strings.HasSuffix(name, ":free")) {
			return e, true
		}
	}
	return Entry{}, false
}

func (ts Tables) find(vendorID, name string, exactly bool) (Entry, bool) {
	for t, v := range ts.vendors() {
		if v.id != vendorID {
			continue
		}
		for line := range strings.Lines(v.lines) {
			id, rest, _ := strings.Cut(line, "\t")
			names, rest, _ := strings.Cut(rest, "\t")
			if names == "" && id == name || pattern(names).matches(name, exactly) {
				e := parseEntry(rest)
				e.Table, e.Vendor, e.ID = t, v.id, id
				return e, true
			}
		}
	}
	return Entry{}, false
}
