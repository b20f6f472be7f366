package rawjson

import "slices"

// An Object is a JSON object opened for editing. It keeps its members' order.
type Object []Member

// A Member is a decoded name and its value.
type Member struct {
	Name  string
	Value Value
}

// Object opens v for editing. The values still point into v.
func (v Value) Object() Object {
	// These are on the stack, so that the members are allocated once, and so are their names.
	values, names, ends := make([]Value, 0, 16), make([]byte, 0, 256), make([]int, 0, 16)
	for name, value := range v.Members() {
		values, names = append(values, value), append(names, name...)
		ends = append(ends, len(names))
	}
	if len(values) == 0 {
		return nil
	}
	o, all, start := make(Object, len(values), len(values)+2), string(names), 0
	for i, end := range ends {
		o[i], start = Member{all[start:end], values[i]}, end
	}
	return o
}

// Reopen is Object for one of many like values. It takes over the memory of earlier, and the names that are the same.
func (v Value) Reopen(earlier Object) Object {
	o := earlier[:0]
	for name, value := range v.Members() {
		if i := len(o); i < len(earlier) && earlier[i].Name == string(name) {
			o = append(o, Member{earlier[i].Name, value})
		} else {
			o = append(o, Member{string(name), value})
		}
	}
	return o
}

// With returns a copy of the object v with one member set, or removed if value is nil.
func (v Value) With(name string, value []byte) Value {
	o := v.Object()
	o.Set(name, value)
	return o.Value()
}

// Get returns a member's value, or nil.
func (o Object) Get(name string) Value {
	for _, m := range o {
		if m.Name == name {
			return m.Value
		}
	}
	return nil
}

// Set replaces a member in place or adds it at the end. A nil value removes it.
func (o *Object) Set(name string, value []byte) {
	if value == nil {
		o.Delete(name)
		return
	}
	for i, m := range *o {
		if m.Name == name {
			(*o)[i].Value = value
			return
		}
	}
	if *o == nil {
		*o = make(Object, 0, 4) // rather than grow to that in three steps
	}
	*o = append(*o, Member{name, value})
}

// Delete removes the named members.
func (o *Object) Delete(names ...string) {
	*o = slices.DeleteFunc(*o, func(m Member) bool { return slices.Contains(names, m.Name) })
}

// Value returns the object as JSON.
func (o Object) Value() Value {
	size := 2
	for _, m := range o {
		size += len(m.Name) + len(m.Value) + 4
	}
	return append(o.AppendMembers(append(make([]byte, 0, size), '{')), '}')
}

// AppendMembers adds the members to an object that is being written at the end of dst.
func (o Object) AppendMembers(dst []byte) []byte {
	for _, m := range o {
		dst = append(AppendName(dst, m.Name), m.Value...)
	}
	return dst
}

// AppendName starts a member of an object that is being written at the end of dst.
func AppendName(dst []byte, name string) []byte {
	dst = AppendComma(dst)
	for i := range len(name) {
		if c := name[i]; c < '_' || c > 'z' {
			return append(AppendQuote(dst, name), ':')
		}
	}
	return append(append(append(dst, '"'), name...), '"', ':')
}

// AppendComma appends a comma, unless dst has just opened an object or an array.
func AppendComma(dst []byte) []byte {
	if last := dst[len(dst)-1]; last == '{' || last == '[' {
		return dst
	}
	return append(dst, ',')
}
