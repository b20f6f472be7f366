// Package charset tells which encoding some bytes are text in, if any.
package charset

import (
	"bytes"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// A Charset is an encoding, with the byte order mark that the text begins with.
type Charset struct {
	Name string            // as Python's open and iconv both know it
	BOM  string            // empty if there is none
	Code encoding.Encoding // of what follows the mark; leaves UTF-8 as it is, even if it is invalid
}

var (
	// UTF8 is what text is taken for unless there is a reason to doubt it.
	UTF8 = Charset{Name: "UTF-8", Code: encoding.Nop}

	utf16LE = Charset{Name: "UTF-16LE", Code: unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)}
	utf16BE = Charset{Name: "UTF-16BE", Code: unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)}
)

// Detect judges a sample from the start of some bytes. An encoding other than
// Unicode's is a guess, so whoever shows the text should name it.
func Detect(sample []byte) (c Charset, isText bool) {
	for bom, c := range map[string]Charset{"\xef\xbb\xbf": UTF8, "\xff\xfe": utf16LE, "\xfe\xff": utf16BE} {
		if bytes.HasPrefix(sample, []byte(bom)) {
			c.BOM = bom
			return c, true
		}
	}
	if bytes.IndexByte(sample, 0) >= 0 {
		for _, c := range []Charset{utf16LE, utf16BE} {
			if c.isMostlyASCII(sample) {
				return c, true
			}
		}
		if hasManyControls(sample) {
			return UTF8, false
		}
	}
	if isMostlyUTF8(sample) {
		return UTF8, true
	}
	return guess(sample), true
}

// Decode returns text without its mark, as UTF-8.
func (c Charset) Decode(raw []byte) []byte {
	text, _ := c.Code.NewDecoder().Bytes(bytes.TrimPrefix(raw, []byte(c.BOM))) // decoders replace what they cannot read
	return text
}

// Encode is the reverse of Decode. It fails for a character that the encoding lacks.
func (c Charset) Encode(text string) (string, error) {
	raw, err := c.Code.NewEncoder().String(text)
	return c.BOM + raw, err
}

// isMostlyASCII recognises UTF-16 that has no mark.
func (c Charset) isMostlyASCII(sample []byte) bool {
	text, plain := c.Decode(sample), 0
	for _, b := range text {
		if b < utf8.RuneSelf && !isControl(b) {
			plain++
		}
	}
	return plain >= 6 && plain*3 > len(sample) && bytes.IndexByte(text, 0) < 0
}

// hasManyControls tells binary data from text that has a stray control character.
func hasManyControls(sample []byte) bool {
	controls := 0
	for _, b := range sample {
		if isControl(b) {
			controls++
		}
	}
	return controls > 1+len(sample)/100 || controls*3 >= len(sample)
}

// isControl leaves out the control characters that text and logs have.
func isControl(b byte) bool { return b < '\a' || b > '\r' && b < ' ' && b != 0x1b }

// isMostlyUTF8 also holds for damaged UTF-8, since other encodings seldom form its sequences by chance.
func isMostlyUTF8(sample []byte) bool {
	balance := 0
	for len(sample) > 0 {
		r, size := utf8.DecodeRune(sample)
		switch {
		case size > 1:
			balance++
		case r == utf8.RuneError:
			balance--
		}
		sample = sample[size:]
	}
	return balance >= 0
}
