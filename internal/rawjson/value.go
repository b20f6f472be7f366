package rawjson

import (
	"bytes"
	"iter"
	"strconv"
)

// A Value is one JSON value with no space around it. Nil stands for an absent
// one. Reading is lenient: asked for another kind, a Value gives a zero result.
type Value []byte

// Null is the value null.
var Null = Value("null")

// Kind is the type of a value.
type Kind byte

// The kinds of value. None is that of null, and of an absent value.
const (
	None Kind = iota
	Bool
	Number
	String
	List
	Map
)

func (k Kind) String() string {
	return [...]string{"null", "true or false", "a number", "a string", "an array", "an object"}[k]
}

func kindOf(first byte) Kind {
	switch {
	case first == '"':
		return String
	case first == '{':
		return Map
	case first == '[':
		return List
	case first == 't' || first == 'f':
		return Bool
	case first == '-' || first-'0' <= 9:
		return Number
	}
	return None
}

// Parse checks that data is one JSON value.
func Parse(data []byte) (Value, error) {
	s := NewScanner(data)
	v, err := s.Skip()
	if err == nil {
		err = s.End()
	}
	if err != nil {
		return nil, err
	}
	return v, nil
}

// Kind returns the value's type.
func (v Value) Kind() Kind {
	if len(v) == 0 {
		return None
	}
	return kindOf(v[0])
}

// Empty reports whether v is absent, null, "", [] or {}.
func (v Value) Empty() bool {
	switch v.Kind() {
	case None:
		return true
	case String:
		return len(v) <= 2
	case List, Map:
		return len(bytes.TrimSpace(v[1:])) <= 1
	}
	return false
}

// True reports whether v is true.
func (v Value) True() bool { return string(v) == "true" }

// Float returns a number's value, or 0 for other kinds and beyond float64's range.
func (v Value) Float() float64 {
	if v.Kind() != Number {
		return 0
	}
	f, err := strconv.ParseFloat(string(v), 64)
	if err != nil {
		return 0
	}
	return f
}

// Int returns a number's whole part, clamped to the range of int32 so that sums cannot overflow.
func (v Value) Int() int {
	n := 0
	for i, c := range v {
		if c-'0' > 9 || i == 9 {
			return int(max(-1<<31, min(v.Float(), 1<<31-1)))
		}
		n = 10*n + int(c-'0')
	}
	return n
}

// Or returns v, or other if v is Empty.
func (v Value) Or(other Value) Value {
	if v.Empty() {
		return other
	}
	return v
}

// Get follows a path of member names. Of a doubled name it takes the first.
func (v Value) Get(path ...string) Value {
	for _, want := range path {
		var found Value
		for name, value := range v.Members() {
			if string(name) == want {
				found = value
				break
			}
		}
		v = found
	}
	return v
}

// First returns an array's first element.
func (v Value) First() Value {
	for item := range v.Items() {
		return item
	}
	return nil
}

// Members yields an object's decoded names and its values, in order.
func (v Value) Members() iter.Seq2[[]byte, Value] {
	return func(yield func([]byte, Value) bool) {
		for s := (Scanner{data: v, pos: 1}); at(v, 0) == '{'; {
			if name, value := s.element('{'); value == nil || !yield(name, value) {
				return
			}
		}
	}
}

// Items yields an array's elements.
func (v Value) Items() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for s := (Scanner{data: v, pos: 1}); at(v, 0) == '['; {
			if _, value := s.element('['); value == nil || !yield(value) {
				return
			}
		}
	}
}
