// Package rawjson reads and edits JSON without decoding it.
//
// Values are slices of the input, so what is not edited keeps its bytes and
// costs no copy. It accepts exactly what encoding/json accepts, up to MaxDepth.
// It exists because a request is mostly long strings, which it checks eight
// bytes at a time, and because no library validates and indexes in one pass.
package rawjson

import (
	"encoding/binary"
	"fmt"
	"math/bits"
)

// MaxDepth is how deeply arrays and objects may nest.
const MaxDepth = 200

// A Scanner validates a document while its caller walks it. After a fault it is of no more use.
//
// Its own steps take a place in the data and return a later one. A fault is
// noted, and leads to the end of the data, so that no step need check for it.
type Scanner struct {
	data  []byte
	pos   int
	depth int
	err   error // the first fault
}

// NewScanner returns a scanner at the start of data.
func NewScanner(data []byte) Scanner { return Scanner{data: data} }

// Peek returns the kind of the next value, judged by its first byte.
func (s *Scanner) Peek() Kind {
	_, first := token(s.data, s.pos)
	return kindOf(first)
}

// Skip consumes the next value and returns it.
func (s *Scanner) Skip() (Value, error) {
	start, _ := token(s.data, s.pos)
	s.pos = s.value(start, s.depth)
	return s.since(start), s.err
}

// Object consumes an object and returns it. For each member it calls visit,
// which must consume the value, with the decoded name.
func (s *Scanner) Object(visit func(name []byte) error) (Value, error) {
	return s.sequence('{', func() error {
		name, next := s.name(s.pos)
		if s.err != nil {
			return s.err
		}
		s.pos = next
		return visit(name)
	})
}

// Array is to arrays what Object is to objects.
func (s *Scanner) Array(visit func() error) (Value, error) { return s.sequence('[', visit) }

// End checks that only white space is left.
func (s *Scanner) End() error {
	if i, _ := token(s.data, s.pos); i < len(s.data) {
		s.expected(i, "the end")
	}
	return s.err
}

func (s *Scanner) sequence(opener byte, element func() error) (Value, error) {
	start, first := token(s.data, s.pos)
	if first != opener {
		s.expected(start, fmt.Sprintf("%q", opener))
		return nil, s.err
	}
	s.pos = s.enter(start, s.depth)
	s.depth++
	for s.more(opener) {
		if err := element(); err != nil {
			return nil, err
		}
	}
	s.depth--
	return s.since(start), s.err
}

// more goes on to the next element of an object or an array, or else past its end.
func (s *Scanner) more(opener byte) (more bool) {
	s.pos, more = s.following(s.pos, opener)
	return more
}

// element consumes the next member of an object, or element of an array. It returns no value after the last, or a fault.
func (s *Scanner) element(opener byte) (name []byte, value Value) {
	i, more := s.following(s.pos, opener)
	if !more {
		return nil, nil
	}
	if opener == '{' {
		name, i = s.name(i)
	}
	start, _ := token(s.data, i)
	s.pos = s.value(start, 1)
	return name, s.since(start)
}

func (s *Scanner) value(i, depth int) int {
	i, first := token(s.data, i)
	switch first {
	case '"':
		return s.text(i)
	case '{', '[':
		i, more := s.following(s.enter(i, depth), first)
		for more {
			if first == '{' {
				_, i = s.name(i)
			}
			i, more = s.following(s.value(i, depth+1), first)
		}
		return i
	case 't':
		return s.word(i, "true")
	case 'f':
		return s.word(i, "false")
	case 'n':
		return s.word(i, "null")
	}
	return s.number(i)
}

func (s *Scanner) enter(i, depth int) int {
	if depth < MaxDepth {
		return i + 1
	}
	return s.tooDeep(i)
}

// following takes the place just after an opener or an element. It returns that of the next element, or else the sequence's end.
func (s *Scanner) following(after int, opener byte) (next int, more bool) {
	closer := opener + 2 // in ASCII, for both
	switch i, c := token(s.data, after); {
	case c == closer:
		return i + 1, false
	case s.data[after-1] == opener && s.err == nil:
		return i, true
	case c == ',':
		return i + 1, true
	default:
		return s.expected(i, "',' or '"+string(closer)+"'"), false
	}
}

// name returns a member's name, decoded, and the place after its colon.
func (s *Scanner) name(i int) (name []byte, next int) {
	data := s.data
	start, first := token(data, i)
	if first != '"' {
		return nil, s.expected(start, "a string")
	}
	end := plainEnd(data, start+1)
	if at(data, end) == '"' {
		name, end = data[start+1:end:end], end+1
	} else {
		end = s.text(start)
		name = Value(data[start:end]).AppendText(nil)
	}
	colon, c := token(data, end)
	if c != ':' {
		return nil, s.expected(colon, "':'")
	}
	return name, colon + 1
}

func (s *Scanner) text(quote int) int {
	for data, i := s.data, quote+1; ; {
		i = plainEnd(data, i)
		switch rest := data[i:]; {
		case len(rest) > 0 && rest[0] == '"':
			return i + 1
		case isShortEscape(rest):
			i += 2
		case hexEscape(rest) >= 0:
			i += 6
		default:
			return s.expected(i, "a valid escape or the end of the string")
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

func (s *Scanner) word(i int, word string) int {
	if end := i + len(word); end <= len(s.data) && string(s.data[i:end]) == word {
		return end
	}
	return s.expected(i, word)
}

func (s *Scanner) number(i int) int {
	if at(s.data, i) == '-' {
		i++
	}
	if at(s.data, i) == '0' {
		i++
	} else {
		i = s.digits(i, "a value")
	}
	if at(s.data, i) == '.' {
		i = s.digits(i+1, "a digit")
	}
	if at(s.data, i)|0x20 == 'e' {
		if sign := at(s.data, i+1); sign == '+' || sign == '-' {
			i++
		}
		i = s.digits(i+1, "a digit")
	}
	return i
}

func (s *Scanner) digits(start int, orElse string) int {
	i := start
	for at(s.data, i)-'0' <= 9 {
		i++
	}
	if i == start {
		return s.expected(i, orElse)
	}
	return i
}

// at returns 0 beyond the end.
func at(data []byte, i int) byte {
	if i < len(data) {
		return data[i]
	}
	return 0
}

// token skips white space, and returns the byte that follows with its place. At the end that is 0.
func token(data []byte, i int) (int, byte) {
	for ; i < len(data); i++ {
		if c := data[i]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return i, c
		}
	}
	return i, 0
}

// since has no spare capacity, so that appending to a value never overwrites its neighbour.
func (s *Scanner) since(start int) Value {
	if s.err != nil {
		return nil
	}
	return s.data[start:s.pos:s.pos]
}

func (s *Scanner) expected(i int, what string) int {
	switch {
	case s.err != nil:
	case i >= len(s.data):
		s.err = fmt.Errorf("expected %s, but the input ends at byte %d", what, i)
	default:
		s.err = fmt.Errorf("expected %s at byte %d, found %q", what, i, s.data[i])
	}
	return len(s.data)
}

func (s *Scanner) tooDeep(i int) int {
	s.err = fmt.Errorf("nested more than %d deep at byte %d", MaxDepth, i)
	return len(s.data)
}
