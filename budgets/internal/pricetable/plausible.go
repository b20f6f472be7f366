package pricetable

import (
	"fmt"
	"strings"
)

const (
	// maxLeap is the factor by which a price can be believed to change. A slip of units is a thousand.
	maxLeap = 100
	// A feed is believed if at most one in so many of the prices that it shares with the known ones leap.
	leapsOneIn = 50
)

// Believed returns t without the models whose price has leapt from the one in
// known, or fallen to nothing, and names those. It fails if there are many.
func (t *Table) Believed(known *Table) (*Table, []string, error) {
	before := map[[2]string]string{}
	for _, v := range known.vendors {
		for line := range strings.Lines(v.lines) {
			before[[2]string{v.id, idOf(line)}] = line
		}
	}
	var doubted []string
	text, shared := t.text, 0
	for _, v := range t.vendors {
		var kept strings.Builder
		for line := range strings.Lines(v.lines) {
			old, ok := before[[2]string{v.id, idOf(line)}]
			if ok {
				shared++
			}
			if ok && t.leaps(old, line) {
				doubted = append(doubted, idOf(line)+" at "+v.id)
			} else {
				kept.WriteString(line)
			}
		}
		text = strings.Replace(text, v.head+"\n"+v.lines, v.head+"\n"+kept.String(), 1)
	}
	if len(doubted)*leapsOneIn > shared {
		return nil, nil, fmt.Errorf("it is implausible: %d of %d known prices would fall to nothing or change over %d times, such as that of %s",
			len(doubted), shared, maxLeap, doubted[0])
	}
	believed, err := Parse(text)
	return believed, doubted, err
}

func idOf(line string) string {
	id, _, _ := strings.Cut(line, "\t")
	return id
}

func (t *Table) leaps(oldLine, newLine string) bool {
	rates := func(line string) Rates {
		e := parseEntry(strings.SplitN(line, "\t", 3)[2])
		standard, _ := e.At(t.Date)
		return standard
	}
	before, after := rates(oldLine), rates(newLine)
	for _, k := range []Kind{Input, Output} {
		if was, is := before[k].At(0), after[k].At(0); was > 0 && (is > was*maxLeap || is < was/maxLeap) {
			return true
		}
	}
	return false
}
