package upstream

import (
	"slices"
	"strings"

	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
)

// Bounds on the expansion of references, which may be circular.
const (
	maxSchemaDepth = 12
	maxSchemaNodes = 2000
)

// simplifyTool rewrites a tool's schema in the subset that Gemini takes. What
// is lost only loosens it: calls are still checked against the real schema.
func simplifyTool(t chat.Tool) chat.Tool {
	if root := rawjson.Value(t.Raw).Get("function", "parameters"); root != nil {
		s := simplifier{root: root}
		t.Raw = withFunctionField(t.Raw, "parameters", s.simplify(root, 0).Value())
	}
	return t
}

type simplifier struct {
	root  rawjson.Value
	nodes int
}

func (s *simplifier) simplify(schema rawjson.Value, depth int) rawjson.Object {
	s.nodes++
	if depth > maxSchemaDepth || s.nodes > maxSchemaNodes {
		return rawjson.Object{{Name: "type", Value: rawjson.Quote("object")}}
	}
	plain := s.inherited(schema, depth)
	for name, value := range schema.Members() {
		switch key := string(name); key {
		case "description", "required", "minimum", "maximum", "minItems", "maxItems", "minLength", "maxLength", "pattern":
			plain.Set(key, value)
		case "type":
			plain.Set(key, firstType(value))
		case "const":
			setEnum(&plain, rawjson.Array(value))
		case "enum":
			setEnum(&plain, value)
		case "items":
			plain.Set(key, s.simplify(value.First().Or(value), depth+1).Value())
		case "properties":
			properties := plain.Get(key).Object()
			for property, inner := range value.Members() {
				properties.Set(string(property), s.simplify(inner, depth+1).Value())
			}
			plain.Set(key, properties.Value())
		}
	}
	if plain.Get("type").Text() == "array" && plain.Get("items") == nil {
		plain.Set("items", rawjson.Build("type", "string"))
	}
	return plain
}

// inherited returns what a schema takes from a reference, or from its first
// alternative that is not null, with the properties of all the others.
func (s *simplifier) inherited(schema rawjson.Value, depth int) (plain rawjson.Object) {
	if pointer := schema.Get("$ref").Text(); strings.HasPrefix(pointer, "#") {
		return s.simplify(s.root.Get(strings.Split(pointer, "/")[1:]...), depth+1)
	}
	for alternative := range schema.Get("anyOf").Or(schema.Get("oneOf")).Or(schema.Get("allOf")).Items() {
		if alternative.Get("type").Text() == "null" {
			continue
		}
		next := s.simplify(alternative, depth+1)
		if plain == nil {
			plain = next
			continue
		}
		plain.Delete("required") // it would rule this alternative out
		if a, b := plain.Get("enum"), next.Get("enum"); a != nil && b != nil {
			plain.Set("enum", rawjson.Array(slices.AppendSeq(slices.Collect(a.Items()), b.Items())...))
		} else {
			plain.Delete("enum")
		}
		for name, property := range next.Get("properties").Members() {
			if known := plain.Get("properties"); known.Get(string(name)) == nil {
				plain.Set("properties", known.With(string(name), property))
			} else if known.Get(string(name), "enum") != nil { // the field that tells the alternatives apart
				both := rawjson.Build("anyOf", rawjson.Array(known.Get(string(name)), property))
				plain.Set("properties", known.With(string(name), s.inherited(both, depth+1).Value()))
			}
		}
	}
	return plain
}

func firstType(types rawjson.Value) rawjson.Value {
	for name := range types.Items() {
		if name.Text() != "null" {
			return name
		}
	}
	return types.First().Or(types)
}

// setEnum keeps a choice only if it is among strings.
func setEnum(schema *rawjson.Object, choices rawjson.Value) {
	for choice := range choices.Items() {
		if choice.Kind() != rawjson.String {
			return
		}
	}
	schema.Set("type", rawjson.Quote("string"))
	schema.Set("enum", choices)
}
