// Package rawjson reads and edits JSON without decoding it.
//
// Values are slices of the input, so what is not edited keeps its bytes and
// costs no copy. It accepts exactly what encoding/json accepts, up to MaxDepth.
// It exists because a request is mostly long strings, which it checks eight
// bytes at a time, and because no library validates and indexes in one pass.
package rawjson

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/bits"
)

// MaxDepth is how deeply arrays and objects may nest.
const MaxDepth = 200

// A Scanner validates a document while its caller walks it.
type Scanner struct {
	data  []byte
	pos   int
	depth int
}

// NewScanner returns a scanner at the start of data.
func NewScanner(data []byte) Scanner { return Scanner{data: data} }

// Peek returns the kind of the next value, judged by its first byte.
func (s *Scanner) Peek() Kind { return kindOf(s.next()) }

// Skip consumes the next value and returns it.
func (s *Scanner) Skip() (Value, error) {
	switch s.next() {
	case '{':
		return s.Object(nil)
	case '[':
		return s.Array(nil)
	case '"':
		return s.text()
	case 't':
		return s.word("true")
	case 'f':
		return s.word("false")
	case 'n':
		return s.word("null")
	}
	return s.number()
}

// Object consumes an object and returns it. For each member it calls visit,
// which must consume the value, with the decoded name. A nil visit skips.
func (s *Scanner) Object(visit func(name []byte) error) (Value, error) {
	return s.sequence('{', '}', func() error {
		name, err := s.text()
		if err != nil {
			return err
		}
		if !s.accept(':') {
			return s.expected("':'")
		}
		if visit == nil {
			_, err = s.Skip()
			return err
		}
		if bytes.IndexByte(name, '\\') >= 0 {
			return visit(name.AppendText(nil))
		}
		return visit(name.Escaped())
	})
}

// Array is to arrays what Object is to objects.
func (s *Scanner) Array(visit func() error) (Value, error) {
	if visit != nil {
		return s.sequence('[', ']', visit)
	}
	return s.sequence('[', ']', func() error {
		_, err := s.Skip()
		return err
	})
}

// End checks that only white space is left.
func (s *Scanner) End() error {
	s.next()
	if s.pos < len(s.data) {
		return s.expected("the end")
	}
	return nil
}

func (s *Scanner) sequence(opener, closer byte, element func() error) (Value, error) {
	if !s.accept(opener) {
		return nil, s.expected(fmt.Sprintf("%q", opener))
	}
	start := s.pos - 1
	s.depth++
	if s.depth > MaxDepth {
		return nil, fmt.Errorf("nested more than %d deep at byte %d", MaxDepth, start)
	}
	for first := true; !s.accept(closer); first = false {
		if !first && !s.accept(',') {
			return nil, s.expected(fmt.Sprintf("',' or %q", closer))
		}
		if err := element(); err != nil {
			return nil, err
		}
	}
	s.depth--
	return s.since(start), nil
}

func (s *Scanner) text() (Value, error) {
	if !s.accept('"') {
		return nil, s.expected("a string")
	}
	data, start := s.data, s.pos-1
	for i := s.pos; ; {
		i = plainEnd(data, i)
		switch rest := data[i:]; {
		case isShortEscape(rest):
			i += 2
		case len(rest) > 0 && rest[0] == '"':
			s.pos = i + 1
			return s.since(start), nil
		case hexEscape(rest) >= 0:
			i += 6
		default:
			s.pos = i
			return nil, s.expected("a valid escape or the end of the string")
		}
	}
}

// The lowest and the highest bit of each byte in a word.
const ones, highs = 0x0101010101010101, 0x8080808080808080

// plainEnd returns the place of the first quote, backslash or control
// character at or after i, or len(data).
func plainEnd(data []byte, i int) int {
	for ; i+8 <= len(data); i += 8 {
		if found := special(binary.LittleEndian.Uint64(data[i : i+8])); found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(data) && data[i] >= ' ' && data[i] != '"' && data[i] != '\\' {
		i++
	}
	return i
}

// special marks the first quote, backslash or control character among eight bytes.
// A subtraction borrows in each byte below its subtrahend. Flipping bit 1 moves
// the quote next to the control characters, so one test finds both.
func special(word uint64) uint64 {
	return ((word ^ ones*2 - ones*0x21) | (word ^ ones*'\\' - ones)) &^ word & highs
}

func (s *Scanner) word(word string) (Value, error) {
	start := s.pos
	if end := start + len(word); end > len(s.data) || string(s.data[start:end]) != word {
		return nil, s.expected(word)
	}
	s.pos += len(word)
	return s.since(start), nil
}

func (s *Scanner) number() (Value, error) {
	start := s.pos
	s.either('-', '-')
	if !s.either('0', '0') && !s.digits() {
		return nil, s.expected("a value")
	}
	if s.either('.', '.') && !s.digits() {
		return nil, s.expected("a digit")
	}
	if s.either('e', 'E') {
		s.either('+', '-')
		if !s.digits() {
			return nil, s.expected("a digit")
		}
	}
	return s.since(start), nil
}

func (s *Scanner) digits() bool {
	start := s.pos
	for s.pos < len(s.data) && s.data[s.pos]-'0' <= 9 {
		s.pos++
	}
	return s.pos > start
}

func (s *Scanner) either(a, b byte) bool {
	if s.pos == len(s.data) || s.data[s.pos] != a && s.data[s.pos] != b {
		return false
	}
	s.pos++
	return true
}

// next skips white space and returns the byte that follows, or 0 at the end.
func (s *Scanner) next() byte {
	for ; s.pos < len(s.data); s.pos++ {
		if c := s.data[s.pos]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

func (s *Scanner) accept(c byte) bool {
	if s.next() != c {
		return false
	}
	s.pos++
	return true
}

// since has no spare capacity, so that appending to a value never overwrites its neighbour.
func (s *Scanner) since(start int) Value { return s.data[start:s.pos:s.pos] }

func (s *Scanner) expected(what string) error {
	if s.pos >= len(s.data) {
		return fmt.Errorf("expected %s, but the input ends at byte %d", what, s.pos)
	}
	return fmt.Errorf("expected %s at byte %d, found %q", what, s.pos, s.data[s.pos])
}
