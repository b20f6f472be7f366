package rawjson

import "strconv"

// A Record is an object in the making, for the few types that every request
// writes, where reflection would cost too much. It leaves out members that are zero.
type Record []byte

// NewRecord opens a record with room for size bytes.
func NewRecord(size int) Record { return append(make(Record, 0, size), '{') }

// Text adds a string.
func (r Record) Text(name, value string) Record {
	if value == "" {
		return r
	}
	return AppendQuote(AppendName(r, name), value)
}

// Int adds a whole number.
func (r Record) Int(name string, n int64) Record {
	if n == 0 {
		return r
	}
	return strconv.AppendInt(AppendName(r, name), n, 10)
}

// Float adds a number, which must be finite.
func (r Record) Float(name string, f float64) Record {
	if f == 0 {
		return r
	}
	return strconv.AppendFloat(AppendName(r, name), f, 'f', -1, 64)
}

// Flag adds true.
func (r Record) Flag(name string, set bool) Record {
	if !set {
		return r
	}
	return append(AppendName(r, name), "true"...)
}

// Value closes the record.
func (r Record) Value() Value { return append(Value(r), '}') }
