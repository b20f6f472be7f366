package sandbox

import (
	"bytes"
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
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
			line = bytes.TrimRight(line, "\r")
			lines[i] = line[bytes.LastIndexByte(line, '\r')+1:]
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
