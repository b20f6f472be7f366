package responses

import (
	"slices"
	"strings"

	"toolgate/internal/chat"
	"toolgate/internal/chat/item"
	"toolgate/internal/rawjson"
)

// An entry is an item, opened for reading.
type entry struct {
	rawjson.Object
	raw  rawjson.Value
	kind string
}

func newEntry(raw rawjson.Value) entry {
	members := raw.Object()
	return entry{members, raw, item.Type(members)}
}

func (e entry) id() string { return e.Get("id").Text() }

// with returns the item with one member set, or removed if value is nil.
func (e entry) with(name string, value rawjson.Value) entry {
	e.Object = slices.Clone(e.Object)
	e.Set(name, value)
	e.raw = e.Value()
	return e
}

// scanItems consumes the list of items that is the named field.
func scanItems(s *rawjson.Scanner, field string) (entries []entry, list rawjson.Value, err error) {
	list, err = scanObjects(s, field, func(members rawjson.Object, raw rawjson.Value) error {
		if len(entries) == chat.MaxMessages {
			return chat.TooMany(field, chat.MaxMessages, "items")
		}
		entries = append(entries, entry{members, raw, item.Type(members)})
		return nil
	})
	return entries, list, err
}

// scanMembers consumes an object. Parsers differ on which of two members of one
// name counts, and some ignore case, so it refuses any such pair.
func scanMembers(s *rawjson.Scanner) (rawjson.Object, rawjson.Value, error) {
	if kind := s.Peek(); kind != rawjson.Map {
		if _, err := s.Skip(); err != nil {
			return nil, nil, err
		}
		return nil, nil, faultf("", "must be an object, not %v", kind)
	}
	members := make(rawjson.Object, 0, 4)
	raw, err := s.Object(func(rawName []byte) error {
		name := string(rawName)
		switch {
		case len(members) == maxMembers:
			return faultf("", "has more than %d fields; send fewer", maxMembers)
		case slices.ContainsFunc(members, func(m rawjson.Member) bool { return strings.EqualFold(m.Name, name) }):
			return faultf("", "has the field %.64q twice; send it once", name)
		}
		value, err := s.Skip()
		members = append(members, rawjson.Member{Name: name, Value: value})
		return err
	})
	return members, raw, err
}

// scanObjects consumes the named field, a list or null, and calls visit for each item, part or tool in it.
func scanObjects(s *rawjson.Scanner, field string, visit func(members rawjson.Object, raw rawjson.Value) error) (rawjson.Value, error) {
	if kind := s.Peek(); kind == rawjson.None {
		return s.Skip()
	} else if kind != rawjson.List {
		return nil, faultf(field, "must be an array, not %v", kind)
	}
	position := -1
	return s.Array(func() error {
		position++
		members, raw, err := scanMembers(s)
		if err == nil {
			err = visit(members, raw)
		}
		return within(field, position, err)
	})
}

// eachObject is scanObjects for a field that has been scanned already, or is absent.
func eachObject(field string, list rawjson.Value, visit func(members rawjson.Object, raw rawjson.Value) error) error {
	if list == nil {
		return nil
	}
	_, err := scanObjects(new(rawjson.NewScanner(list)), field, visit)
	return err
}

func splitEntries(list rawjson.Value) (entries []entry) {
	for raw := range list.Items() {
		entries = append(entries, newEntry(raw))
	}
	return entries
}

func joinEntries(entries []entry) rawjson.Value {
	items := make([]rawjson.Value, len(entries))
	for i, e := range entries {
		items[i] = e.raw
	}
	return rawjson.Array(items...)
}

// identified gives each item an id, by which lists are paged.
func identified(entries []entry, token string) []entry {
	entries = slices.Clone(entries)
	for i, e := range entries {
		if e.id() == "" {
			entries[i] = e.with("id", itemID(e.kind, token+"_in", i))
		}
	}
	return entries
}

func (e entry) shown() rawjson.Value { return withDefaults(e.Object).Value() }
