package sandbox

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"toolgate/sandbox/internal/charset"
)

// escapes matches a terminal's control sequences, its strings (titles, links)
// and its short escapes.
var escapes = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|[\]P^_][^\x07\x1b\n]*(\x07|\x1b\\)|[ -/]*[0-~])`)
})

// readable turns raw output into what a person would have seen: valid UTF-8
// without colours or control characters, and only the last state of a line
// that was redrawn.
func readable(raw []byte) string {
	if bytes.IndexByte(raw, 0x1b) >= 0 {
		raw = escapes().ReplaceAll(raw, nil)
	}
	if bytes.IndexByte(raw, '\r') >= 0 {
		lines := bytes.Split(raw, []byte("\n"))
		for i, line := range lines {
			lines[i] = withoutCRs(line)
		}
		raw = bytes.Join(lines, []byte("\n"))
	}
	return strings.Map(func(r rune) rune {
		switch {
		case r == 0:
			return ' ' // separates the names that find -print0 gives
		case unicode.IsControl(r) && r != '\n' && r != '\t':
			return -1
		}
		return r
	}, validText(raw))
}

var (
	progress  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\d ?%|\b\d+ ?(/|of) ?\d+\b|^\s*$`) })
	separator = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[;\t]|,\S`) })
)

// withoutCRs keeps the last state of a progress bar. Any other CR ends a line,
// as in what Excel for Mac saves: in doubt, it is better to show too much.
func withoutCRs(line []byte) []byte {
	states := bytes.Split(bytes.TrimRight(line, "\r"), []byte("\r"))
	if len(states) == 1 {
		return states[0]
	}
	redrawn := line[0] == '\r' && line[len(line)-1] != '\r' ||
		!slices.ContainsFunc(states[:len(states)-1], func(state []byte) bool { return !progress().Match(state) })
	if redrawn && !separator().Match(line) {
		return states[len(states)-1]
	}
	return bytes.Join(states, []byte("\n"))
}

// asUTF8 converts output that is in another encoding, and names it. Lines that
// are UTF-8 stay, since one command may print files of several kinds.
func asUTF8(raw []byte) (text []byte, encoding string) {
	if utf8.Valid(raw) && bytes.IndexByte(raw, 0) < 0 {
		return raw, ""
	}
	c, isText := charset.Detect(raw)
	switch {
	case !isText:
		return raw, ""
	case strings.HasPrefix(c.Name, "UTF-16"):
		return c.Decode(raw), c.Name
	}
	var foreign []byte
	for line := range bytes.Lines(raw) {
		if !utf8.Valid(line) {
			foreign = append(foreign, line...)
		}
	}
	c, _ = charset.Detect(foreign)
	if c.Name == charset.UTF8.Name {
		return raw, ""
	}
	for line := range bytes.Lines(raw) {
		if !utf8.Valid(line) {
			line = c.Decode(line)
		}
		text = append(text, line...)
	}
	return text, c.Name
}

// withoutLastCharacter drops what may be half a character, where output was cut.
func withoutLastCharacter(raw []byte) []byte {
	return []byte(firstBytes(string(raw), max(len(raw)-1, 0)))
}

func withoutFirstCharacter(raw []byte) []byte { return []byte(lastBytes(string(raw), len(raw))) }

func validText(raw []byte) string {
	return strings.ToValidUTF8(string(raw), string(utf8.RuneError))
}

// firstBytes returns at most n bytes from the start of text, in whole characters.
func firstBytes(text string, n int) string {
	if len(text) <= n {
		return text
	}
	for n > 0 && !utf8.RuneStart(text[n]) {
		n--
	}
	return text[:n]
}

// lastBytes returns at most n bytes from the end of text, in whole characters.
func lastBytes(text string, n int) string {
	start := max(len(text)-n, 0)
	for start < len(text) && !utf8.RuneStart(text[start]) {
		start++
	}
	return text[start:]
}
