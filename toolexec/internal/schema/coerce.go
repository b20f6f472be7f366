package schema

import (
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// maxDepth ends the descent into schemas that refer to themselves. What lies
// deeper is validated as it stands.
const maxDepth = 16

// coerce mends the slips whose meaning is beyond doubt, and leaves the rest to
// the validator.
func coerce(s *jsonschema.Schema, value any, path []string, found *faults) any {
	s = resolve(s)
	if s == nil || len(path) > maxDepth {
		return value
	}
	value = convert(value, types(s))
	if text, bare := value.(string); bare && len(s.Required) == 1 && slices.Equal(types(s), []string{"object"}) {
		if only := s.Required[0]; s.Properties[only] != nil && slices.Contains(types(s.Properties[only]), "string") && !strings.HasPrefix(text, "{") {
			return map[string]any{only: text} // it can only be the one field that must be there
		}
	}
	switch value := value.(type) {
	case map[string]any:
		coerceObject(s, value, path, found)
	case []any:
		items := s.Items2020
		if items == nil {
			items, _ = s.Items.(*jsonschema.Schema)
		}
		for i := len(s.PrefixItems); i < len(value); i++ {
			value[i] = coerce(items, value[i], append(path, strconv.Itoa(i)), found)
		}
	}
	return value
}

func coerceObject(s *jsonschema.Schema, object map[string]any, path []string, found *faults) {
	s = resolve(s)
	for _, name := range slices.Sorted(maps.Keys(object)) {
		field, known := s.Properties[name]
		switch {
		case !known && closed(s, len(path) == 0):
			found.add(append(path, name), "is not a known field; %s", fieldList(s))
			delete(object, name)
		case !known:
		case object[name] == nil && !slices.Contains(s.Required, name) && !slices.Contains(types(field), "null"):
			delete(object, name)
		default:
			object[name] = coerce(field, object[name], append(path, name), found)
		}
	}
}

// closed reports whether s names every field that it takes. Schemas seldom say
// so, yet a misspelt field that is silently dropped does more harm than an error.
func closed(s *jsonschema.Schema, top bool) bool {
	if len(s.PatternProperties) > 0 {
		return false
	}
	if s.AdditionalProperties != nil {
		return s.AdditionalProperties == false
	}
	composed := len(s.AllOf)+len(s.AnyOf)+len(s.OneOf)+len(s.DependentSchemas) > 0 ||
		s.If != nil || s.Ref != nil || s.UnevaluatedProperties != nil
	return !composed && (len(s.Properties) > 0 || top && s.Properties != nil)
}

func fieldList(s *jsonschema.Schema) string {
	if len(s.Properties) == 0 {
		return "there are none"
	}
	return "the fields are " + strings.Join(slices.Sorted(maps.Keys(s.Properties)), ", ")
}

// resolve follows references until it finds a schema that says something itself.
func resolve(s *jsonschema.Schema) *jsonschema.Schema {
	for hops := 0; s != nil && s.Ref != nil && s.Properties == nil && hops < maxDepth; hops++ {
		s = s.Ref
	}
	return s
}

// types lists the JSON types that s takes, or nothing if it doesn't say.
func types(s *jsonschema.Schema) []string {
	s = resolve(s)
	if s.Types != nil {
		return s.Types.ToStrings()
	}
	var all []string
	for _, branch := range slices.Concat(s.AnyOf, s.OneOf) {
		branch = resolve(branch)
		if branch.Types == nil {
			return nil
		}
		all = append(all, branch.Types.ToStrings()...)
	}
	return all
}

// convert returns value as one of the wanted types, if it is plainly one in disguise.
func convert(value any, wanted []string) any {
	if fitting, ok := fit(value, wanted); ok {
		return fitting
	}
	switch value := value.(type) {
	case string:
		if lower := strings.ToLower(value); lower == "true" || lower == "false" {
			value = lower
		}
		if inner, err := parse(value); err == nil {
			if fitting, ok := fit(inner, wanted); ok {
				return fitting
			}
		}
	case json.Number, bool:
		if slices.Contains(wanted, "string") {
			return string(encode(value))
		}
	}
	return value
}

// fit reports whether value has a wanted type, and spells 20.0 as an integer.
func fit(value any, wanted []string) (any, bool) {
	name := "null"
	switch value := value.(type) {
	case string:
		name = "string"
	case bool:
		name = "boolean"
	case []any:
		name = "array"
	case map[string]any:
		name = "object"
	case json.Number:
		name = "number"
		if whole, ok := integer(value); ok && slices.Contains(wanted, "integer") {
			return whole, true
		}
	}
	return value, slices.Contains(wanted, name)
}

func integer(n json.Number) (json.Number, bool) {
	if !strings.ContainsAny(string(n), ".eE") {
		return n, true
	}
	f, err := n.Float64()
	if err != nil || f != math.Trunc(f) || math.Abs(f) > 1<<53 {
		return n, false
	}
	return json.Number(strconv.FormatInt(int64(f), 10)), true
}
