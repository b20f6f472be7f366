package config

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// A decoder lays a tree of settings over a struct. Maps merge, lists replace,
// and nil changes nothing. koanf's Unmarshal cannot do this: its hooks are told
// neither a value's place nor its field's tags, which every check and error needs.
type decoder struct {
	environment environment
	secrets     []string // the values of secret-looking variables that were used
}

// deferred holds a subtree that is decoded later.
type deferred struct{ tree any }

func (d *decoder) decode(place string, tree, into any) error {
	return d.value(place, tree, reflect.ValueOf(into).Elem(), "")
}

func (d *decoder) value(place string, tree any, into reflect.Value, tag reflect.StructTag) error {
	if tree == nil {
		return nil
	}
	switch target := into.Addr().Interface().(type) {
	case *deferred:
		target.tree = tree
		return nil
	case *any:
		var err error
		*target, err = d.untyped(place, tree)
		return err
	case *time.Time:
		return d.scalar(place, tree, into, tag)
	case *Fallback:
		if _, long := tree.(map[string]any); !long {
			return d.decode(place, tree, &target.Upstream)
		}
	}
	switch into.Kind() {
	case reflect.Pointer:
		into.Set(fresh(into.Type().Elem()).Addr())
		return d.value(place, tree, into.Elem(), tag)
	case reflect.Slice:
		return d.list(place, tree, into)
	case reflect.Struct, reflect.Map:
		fields, ok := tree.(map[string]any)
		if !ok {
			return fault(place, "must be a map of names to values")
		}
		if into.Kind() == reflect.Map {
			return d.entries(place, fields, into)
		}
		return d.fields(place, fields, into)
	default:
		return d.scalar(place, tree, into, tag)
	}
}

// fresh returns a new value of a type, with that type's defaults.
func fresh(t reflect.Type) reflect.Value {
	pointer := reflect.New(t)
	if v, ok := pointer.Interface().(interface{ setDefaults() }); ok {
		v.setDefaults()
	}
	return pointer.Elem()
}

func (d *decoder) fields(place string, tree map[string]any, into reflect.Value) error {
	known := settingsOf(into.Type())
	for _, name := range slices.Sorted(maps.Keys(tree)) {
		field, ok := known[name]
		if !ok {
			return fault(join(place, name), "is not a setting; did you mean %s?", nearest(name, slices.Sorted(maps.Keys(known))))
		}
		if err := d.value(join(place, name), tree[name], into.FieldByIndex(field.Index), field.Tag); err != nil {
			return err
		}
	}
	return nil
}

var settingsByType sync.Map

// settingsOf returns a struct's fields by their names in YAML.
func settingsOf(t reflect.Type) map[string]reflect.StructField {
	if known, ok := settingsByType.Load(t); ok {
		return known.(map[string]reflect.StructField)
	}
	known := map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(t) {
		if name := field.Tag.Get("koanf"); name != "" && name != "-" {
			known[name] = field
		}
	}
	settingsByType.Store(t, known)
	return known
}

func (d *decoder) entries(place string, tree map[string]any, into reflect.Value) error {
	merged := reflect.MakeMap(into.Type())
	for name, value := range into.Seq2() {
		merged.SetMapIndex(name, value)
	}
	for _, name := range slices.Sorted(maps.Keys(tree)) {
		entry := fresh(into.Type().Elem())
		if old := merged.MapIndex(reflect.ValueOf(name)); old.IsValid() {
			entry.Set(old)
		}
		if err := d.value(join(place, name), tree[name], entry, ""); err != nil {
			return err
		}
		merged.SetMapIndex(reflect.ValueOf(name), entry)
	}
	into.Set(merged)
	return nil
}

func (d *decoder) list(place string, tree any, into reflect.Value) error {
	items, ok := tree.([]any)
	if !ok {
		return fault(place, "must be a list: write [a, b], or a line that begins with a dash for each item")
	}
	list := reflect.MakeSlice(into.Type(), len(items), len(items))
	for i, tree := range items {
		if tree == nil {
			return fault(item(place, i), "is empty; fill it in or remove it")
		}
		list.Index(i).Set(fresh(into.Type().Elem()))
		if err := d.value(item(place, i), tree, list.Index(i), ""); err != nil {
			return err
		}
	}
	into.Set(list)
	return nil
}

// untyped decodes a part that has no struct, a JSON Schema, to JSON's types.
func (d *decoder) untyped(place string, tree any) (any, error) {
	switch tree := tree.(type) {
	case map[string]any:
		var fields map[string]any
		err := d.decode(place, tree, &fields)
		return fields, err
	case []any:
		items := make([]any, len(tree))
		for i := range tree {
			if err := d.decode(item(place, i), tree[i], &items[i]); err != nil {
				return nil, err
			}
		}
		return items, nil
	case scalar:
		var value any
		if tree.Plain && json.Unmarshal([]byte(tree.Text), &value) == nil {
			return value, nil
		}
	}
	return d.text(place, tree)
}

// text returns a single value as text. Only the file's values have ${NAME}
// expanded: the admin API must not be a way to read the environment.
func (d *decoder) text(place string, tree any) (string, error) {
	switch tree := tree.(type) {
	case scalar:
		return d.expand(place, tree.Text)
	case string:
		return tree, nil
	case float64:
		return strconv.FormatFloat(tree, 'f', -1, 64), nil
	case json.Number, bool, int, int64:
		return fmt.Sprint(tree), nil
	default:
		return "", fault(place, "must be a single value, not a list or a map; put it in quotes if it begins with [ or {")
	}
}

func (d *decoder) scalar(place string, tree any, into reflect.Value, tag reflect.StructTag) error {
	text, err := d.text(place, tree)
	if err != nil {
		return err
	}
	if choices, ok := tag.Lookup("oneof"); ok {
		text, err = choose(text, strings.Split(choices, ","))
	}
	if err == nil {
		err = parse(text, into)
	}
	if err == nil {
		err = checkRange(into, tag.Get("range"))
	}
	if err != nil {
		return fault(place, "is %.80q; %v", text, err)
	}
	return nil
}
