package chat

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"unicode"

	"toolgate/internal/rawjson"
)

// FieldKinds gives the kinds that some top-level fields may have besides null, or nil for any.
type FieldKinds map[string][]rawjson.Kind

// Check refuses one of the fields if it has another kind or spelling. Servers
// written in Go match names in any letter case, so another spelling could make
// the upstream read what the proxy never saw.
func (k FieldKinds) Check(name string, kind rawjson.Kind) error {
	lower := Fold(name)
	want, known := k[lower]
	switch {
	case known && name != lower:
		return Invalid(lower, "The field %q could be read as a second %q; send it once, in lower case.", name, lower)
	case want == nil || kind == rawjson.None || slices.Contains(want, kind):
		return nil
	}
	words := want[0].String()
	for _, other := range want[1:] {
		words += " or " + other.String()
	}
	return Invalid(name, "%s must be %s, not %v.", name, words, kind)
}

// Fold returns the name in lower case that such a server would take a name for.
func Fold(name string) string {
	if !strings.ContainsFunc(name, func(r rune) bool { return r < '_' || r > 'z' }) { // as with nearly all
		return name
	}
	return strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, name)
}

// guarded are the fields that decide what the proxy does or what a call costs.
var guarded = FieldKinds{
	"model": {rawjson.String}, "user": {rawjson.String}, "safety_identifier": {rawjson.String},
	"messages": {rawjson.List}, "tools": {rawjson.List}, "functions": {rawjson.List},
	"stream": {rawjson.Bool}, "stream_options": {rawjson.Map}, "response_format": {rawjson.Map},
	"n": {rawjson.Number}, "max_tokens": {rawjson.Number}, "max_completion_tokens": {rawjson.Number}, "n_predict": {rawjson.Number},
	"tool_choice": nil, "logprobs": nil, "input": nil, "service_tier": nil, "modalities": nil, "audio": nil, "web_search_options": nil, "models": nil,
	"plugins": nil, "best_of": nil, "prediction": nil, "speed": nil, "search_parameters": nil, "enable_search": nil, "preset": nil, "fallbacks": nil,
}

// ParseObject gives the top-level fields of any other JSON body, after the same
// checks on syntax, doubled names and types. Its errors are *Error.
func ParseObject(body []byte) (rawjson.Object, error) {
	return ScanObject(body, func(s *rawjson.Scanner, _ string) (rawjson.Value, error) { return s.Skip() })
}

// ScanObject is ParseObject for a caller that reads the fields in the same pass.
// scanField must consume and return one value; a *Error from it is passed on.
func ScanObject(body []byte, scanField func(*rawjson.Scanner, string) (rawjson.Value, error)) (rawjson.Object, error) {
	s := rawjson.NewScanner(bytes.TrimPrefix(body, []byte("\ufeff")))
	fields := make(rawjson.Object, 0, 8)
	_, err := s.Object(func(rawName []byte) error {
		name := string(rawName)
		if err := checkField(fields, name, s.Peek()); err != nil {
			return err
		}
		value, err := scanField(&s, name)
		fields = append(fields, rawjson.Member{Name: name, Value: value})
		return err
	})
	if err == nil {
		err = s.End()
	}
	if err == nil {
		return fields, nil
	}
	if _, explained := errors.AsType[*Error](err); explained {
		return nil, err
	}
	return nil, Invalid("", "The request body is not a valid JSON object: %v.", err)
}

func checkField(earlier rawjson.Object, name string, kind rawjson.Kind) error {
	if len(earlier) == maxFields {
		return TooMany("", maxFields, "top-level fields")
	}
	if earlier.Get(name) != nil {
		return Invalid("", "The field %.64q occurs twice; send it once.", name)
	}
	return guarded.Check(name, kind)
}
