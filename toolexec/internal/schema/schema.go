// Package schema turns the arguments that a model wrote into arguments that a
// tool can trust, or says exactly what is wrong with them.
package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

const (
	// maxArguments has room for 1 MiB of text at JSON's worst, six bytes a byte.
	maxArguments = 8 << 20
	maxQuoted    = 200
)

// Schema checks one tool's arguments. It is safe for concurrent use.
type Schema struct {
	root     *jsonschema.Schema
	maxBytes map[string]int
}

// Compile reads a JSON Schema. References to other documents are errors: a
// schema from outside must not make the proxy open files or URLs.
func Compile(parameters string, maxBytes map[string]int) (*Schema, error) {
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(parameters))
	if err != nil {
		return nil, err
	}
	const location = "tool:///parameters"
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	if err := compiler.AddResource(location, document); err != nil {
		return nil, err
	}
	root, err := compiler.Compile(location)
	if err != nil {
		return nil, err
	}
	return &Schema{root, maxBytes}, nil
}

// Check returns the arguments, coerced and in canonical form, so that the gate,
// the approver, the audit trail and the tool all read the same thing. The
// error's text is meant for the model.
func (s *Schema) Check(arguments string) (json.RawMessage, error) {
	object, err := decode(arguments)
	if err != nil {
		return nil, err
	}
	var found faults
	coerceObject(s.root, object, nil, &found)
	if wildNumber(object) {
		return nil, errors.New("a number is out of range")
	}
	for _, name := range slices.Sorted(maps.Keys(s.maxBytes)) {
		if text, _ := object[name].(string); len(text) > s.maxBytes[name] {
			found.add([]string{name}, "is %d bytes long; the most is %d", len(text), s.maxBytes[name])
		}
	}
	if invalid, ok := errors.AsType[*jsonschema.ValidationError](s.root.Validate(object)); ok {
		found.explain(invalid)
	}
	if len(found) > 0 {
		return nil, found.err()
	}
	return encode(object), nil
}

// Canonical returns equal text for arguments that differ only in spelling.
func Canonical(arguments string) string {
	object, err := decode(arguments)
	if err != nil {
		return arguments
	}
	return string(encode(object))
}

func decode(arguments string) (map[string]any, error) {
	if len(arguments) > maxArguments {
		return nil, fmt.Errorf("the arguments are %d bytes long; the most is %d", len(arguments), maxArguments)
	}
	if strings.TrimSpace(arguments) == "" {
		return map[string]any{}, nil
	}
	value, err := parse(arguments)
	if text, encodedTwice := value.(string); encodedTwice {
		value, err = parse(text)
	}
	if err != nil {
		return nil, fmt.Errorf("the arguments are not valid JSON (%w): %s", err, excerpt(arguments))
	}
	switch value := value.(type) {
	case map[string]any:
		return value, nil
	case nil:
		return map[string]any{}, nil
	}
	return nil, fmt.Errorf("the arguments must be a JSON object, not %s", excerpt(arguments))
}

func parse(text string) (any, error) { return jsonschema.UnmarshalJSON(strings.NewReader(text)) }

func encode(value any) []byte {
	var buf bytes.Buffer
	encoder := json.NewEncoder(&buf)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // what was decoded can be encoded
	return bytes.TrimSpace(buf.Bytes())
}

// excerpt keeps both ends of a long text, since arguments mostly break at the last.
func excerpt(text string) string {
	if len(text) <= maxQuoted {
		return text
	}
	return strings.ToValidUTF8(text[:maxQuoted/2]+" ... "+text[len(text)-maxQuoted/2:], "")
}

var longExponent = regexp.MustCompile(`[eE][-+]?\d{4}`)

// wildNumber finds numbers such as 1e999999, which the validator would expand in full.
func wildNumber(value any) bool {
	switch value := value.(type) {
	case json.Number:
		return len(value) > 400 || longExponent.MatchString(string(value))
	case []any:
		return slices.ContainsFunc(value, wildNumber)
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Values(value)), wildNumber)
	}
	return false
}
