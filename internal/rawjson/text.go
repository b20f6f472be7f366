package rawjson

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
	"unicode/utf16"
	"unicode/utf8"
)

var unescaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// Escaped returns what stands between a string's quotes, or nil for other kinds.
func (v Value) Escaped() []byte {
	if len(v) < 2 || v[0] != '"' {
		return nil
	}
	return v[1 : len(v)-1 : len(v)-1]
}

// Text returns a string's contents, or "" for other kinds.
func (v Value) Text() string { return string(v.text()) } // inlined, so that comparing it allocates nothing

func (v Value) text() []byte {
	text := v.Escaped()
	if bytes.IndexByte(text, '\\') >= 0 {
		return Unescape(nil, text)
	}
	return text
}

// AppendText appends what Text returns.
func (v Value) AppendText(dst []byte) []byte { return Unescape(dst, v.Escaped()) }

// Unescape appends the text that the inside of a string stands for. Half a
// surrogate pair becomes U+FFFD; bytes that are not UTF-8 stay as they are.
func Unescape(dst, escaped []byte) []byte {
	n := len(dst)
	dst = slices.Grow(dst, len(escaped))[:n+len(escaped)] // no escape is shorter than its text
	for i := 0; i < len(escaped); {
		if i+8 <= len(escaped) {
			// Copy eight bytes, but keep only those before a backslash.
			word := binary.LittleEndian.Uint64(escaped[i : i+8])
			binary.LittleEndian.PutUint64(dst[n:n+8], word)
			found := (word ^ ones*'\\' - ones) &^ word & highs
			if found == 0 {
				i, n = i+8, n+8
				continue
			}
			plain := bits.TrailingZeros64(found) / 8
			i, n = i+plain, n+plain
		}
		switch rest := escaped[i:]; {
		case isShortEscape(rest):
			dst[n] = unescaped[rest[1]]
			i, n = i+2, n+1
		case hexEscape(rest) >= 0:
			r, size := escapedRune(rest)
			i, n = i+size, n+utf8.EncodeRune(dst[n:], r)
		default:
			dst[n] = escaped[i]
			i, n = i+1, n+1
		}
	}
	return dst[:n]
}

func isShortEscape(data []byte) bool {
	return len(data) >= 2 && data[0] == '\\' && unescaped[data[1]] != 0
}

// hexEscape returns the value of the \uXXXX that data starts with, or -1.
func hexEscape(data []byte) rune {
	if len(data) < 6 || data[0] != '\\' || data[1] != 'u' {
		return -1
	}
	var r rune
	for _, c := range data[2:6] {
		switch {
		case c-'0' <= 9:
			r = r<<4 | rune(c-'0')
		case (c|0x20)-'a' <= 5:
			r = r<<4 | rune((c|0x20)-'a'+10)
		default:
			return -1
		}
	}
	return r
}

func escapedRune(data []byte) (r rune, size int) {
	r = hexEscape(data)
	if !utf16.IsSurrogate(r) {
		return r, 6
	}
	if pair := utf16.DecodeRune(r, hexEscape(data[6:])); pair != utf8.RuneError {
		return pair, 12
	}
	return utf8.RuneError, 6
}

// Whole returns how much of the inside of a string is whole characters. The
// rest is the first half of a surrogate pair.
func Whole(escaped []byte) int {
	if i := len(escaped) - 6; i >= 0 && hexEscape(escaped[i:])&^0x3ff == 0xd800 {
		if backslashes := i - len(bytes.TrimRight(escaped[:i], `\`)); backslashes%2 == 0 {
			return i
		}
	}
	return len(escaped)
}

// Quote returns text as a JSON string.
func Quote(text string) Value { return AppendQuote(make([]byte, 0, len(text)+len(text)/16+2), text) }

// AppendQuote appends text as a JSON string in valid UTF-8. It also escapes the
// characters at which Python's splitlines would break an event in two.
func AppendQuote(dst []byte, text string) []byte {
	dst = append(dst, '"')
	start := 0
	for i := 0; i < len(text); {
		if i+8 <= len(text) && isPlainASCII(binary.LittleEndian.Uint64([]byte(text[i:i+8]))) {
			i += 8
			continue
		}
		r, size := rune(text[i]), 1
		if r > '\\' && r < utf8.RuneSelf { // as in most names
			i++
			continue
		}
		if r >= utf8.RuneSelf {
			r, size = utf8.DecodeRuneInString(text[i:])
		}
		if r < ' ' || r == '"' || r == '\\' || r == 0x85 || r == 0x2028 || r == 0x2029 || r == utf8.RuneError && size == 1 {
			dst = appendEscape(append(dst, text[start:i]...), r)
			start = i + size
		}
		i += size
	}
	return append(append(dst, text[start:]...), '"')
}

func isPlainASCII(word uint64) bool { return special(word)|word&highs == 0 }

func appendEscape(dst []byte, r rune) []byte {
	const hex = "0123456789abcdef"
	switch r {
	case '"', '\\':
		return append(dst, '\\', byte(r))
	case '\n':
		return append(dst, `\n`...)
	case '\r':
		return append(dst, `\r`...)
	case '\t':
		return append(dst, `\t`...)
	}
	return append(dst, '\\', 'u', hex[r>>12&15], hex[r>>8&15], hex[r>>4&15], hex[r&15])
}
