package rawjson

import "strconv"

// Build returns the object whose names and values alternate in pairs. A value
// is a Value, a string, a bool, an int or an int64. Nil Values are left out.
func Build(pairs ...any) Value {
	size := 12*len(pairs) + 2 // enough for short names and texts, and for numbers
	for _, pair := range pairs {
		raw, _ := pair.(Value)
		size += len(raw)
	}
	out := append(make(Value, 0, size), '{')
	for i := 0; i < len(pairs); i += 2 {
		name := pairs[i].(string)
		switch value := pairs[i+1].(type) {
		case string:
			out = AppendQuote(AppendName(out, name), value)
		case bool:
			out = strconv.AppendBool(AppendName(out, name), value)
		case int:
			out = strconv.AppendInt(AppendName(out, name), int64(value), 10)
		case int64:
			out = strconv.AppendInt(AppendName(out, name), value, 10)
		default:
			if raw := value.(Value); raw != nil {
				out = append(AppendName(out, name), raw...)
			}
		}
	}
	return append(out, '}')
}

// Array returns the array of the given elements.
func Array(items ...Value) Value { return AppendArray(make(Value, 0, size(items, 1)+2), items) }

// AppendArray appends what Array returns.
func AppendArray(dst []byte, items []Value) []byte {
	dst = append(dst, '[')
	for _, item := range items {
		dst = append(AppendComma(dst), item...)
	}
	return append(dst, ']')
}

// WithEach returns a copy of the array v with each element replaced by what edit makes of it.
func (v Value) WithEach(edit func(Value) Value) Value {
	out := append(make(Value, 0, len(v)+2), '[')
	for item := range v.Items() {
		out = append(AppendComma(out), edit(item)...)
	}
	return append(out, ']')
}

// Join makes one string of those among the values, without decoding them.
// The separator, which must be escaped, goes between any that are not empty.
func Join(values []Value, separator string) Value {
	if len(values) == 1 && values[0].Kind() == String {
		return values[0]
	}
	joined := append(make(Value, 0, size(values, len(separator))+2), '"')
	for _, value := range values {
		if len(joined) > 1 && len(value.Escaped()) > 0 {
			joined = append(joined, separator...)
		}
		joined = append(joined, value.Escaped()...)
	}
	return append(joined, '"')
}

func size(values []Value, gap int) (n int) {
	for _, value := range values {
		n += len(value) + gap
	}
	return n
}

// Boolean returns b as JSON.
func Boolean(b bool) Value { return strconv.AppendBool(nil, b) }

// Int returns n as a JSON number.
func Int[N int | int64](n N) Value { return strconv.AppendInt(nil, int64(n), 10) }

// Float returns f, which must be finite, as a JSON number.
func Float(f float64) Value { return strconv.AppendFloat(nil, f, 'f', -1, 64) }
