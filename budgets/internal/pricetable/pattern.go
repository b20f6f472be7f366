package pricetable

import (
	"regexp"
	"strings"
	"sync"
)

// A pattern matches lower-case names. Spaces part its alternatives, and & joins
// tests that must all hold. A test's first byte says what the name must do with
// the rest: = equal it, ^ begin with it, $ end in it, * contain it, ~ match it
// as a regular expression, or ! not match it.
type pattern string

// matches reports whether name fits. With exactly, a test of only a part of the name fails.
func (p pattern) matches(name string, exactly bool) bool {
	for alternative := range strings.SplitSeq(string(p), " ") {
		all := true
		for test := range strings.SplitSeq(alternative, "&") {
			all = all && test != "" && passes(name, test[0], test[1:], exactly)
		}
		if all {
			return true
		}
	}
	return false
}

func passes(name string, kind byte, text string, exactly bool) bool {
	switch kind {
	case '=':
		return name == text
	case '~':
		return search(text, name)
	case '!':
		return !search(text, name)
	case '^':
		return !exactly && strings.HasPrefix(name, text)
	case '$':
		return !exactly && strings.HasSuffix(name, text)
	case '*':
		return !exactly && strings.Contains(name, text)
	}
	return false
}

// expressions has those that were needed so far. They come from tables, never from clients.
var expressions sync.Map

func search(expression, text string) bool {
	known, ok := expressions.Load(expression)
	if !ok {
		compiled, err := regexp.Compile(expression)
		if err != nil {
			return false
		}
		known, _ = expressions.LoadOrStore(expression, compiled)
	}
	return known.(*regexp.Regexp).MatchString(text)
}

var snapshotSuffix = regexp.MustCompile(`^[-@](20\d\d-\d\d-\d\d|20\d{6}|latest)$`)

// Undated strips a snapshot's date, as in gpt-4o-2024-08-06 or claude-opus-4@20250514.
func Undated(name string) string {
	for _, length := range [...]int{len("-2006-01-02"), len("-20060102"), len("-latest")} {
		at := len(name) - length
		if at > 0 && (name[at] == '-' || name[at] == '@') && snapshotSuffix.MatchString(name[at:]) {
			return name[:at]
		}
	}
	return name
}
