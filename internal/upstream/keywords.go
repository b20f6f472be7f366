package upstream

import (
	"regexp"
	"slices"

	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
)

// oddPattern stands, among refused keywords, for the patterns that look around or refer back.
const oddPattern = "odd pattern"

// optionalKeywords only narrow or annotate a schema, so it loses no field with them.
var optionalKeywords = []string{
	"pattern", "format", "default", "examples", "title", "$schema", "$id", "$comment", "additionalProperties", "patternProperties", "propertyNames",
	"unevaluatedProperties", "minProperties", "maxProperties", "dependentRequired", "uniqueItems", "minItems", "maxItems", "minLength", "maxLength",
	"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "contentEncoding", "contentMediaType", "deprecated", "readOnly", "writeOnly",
}

// noteRefusedKeywords takes each word of the error that is an optional keyword in the proxy's tools.
func noteRefusedKeywords(d *dialect, p *plan, f *failure) bool {
	used := func(keyword string) bool {
		return !slices.Contains(d.refusedKeywords, keyword) && slices.ContainsFunc(p.Tools[len(p.Tools)-p.OwnTools:], func(t chat.Tool) bool {
			return len(withoutKeywords(t, []string{keyword}).Raw) < len(withoutKeywords(t, nil).Raw)
		})
	}
	words, before := identifier().FindAllString(f.message, -1), len(d.refusedKeywords)
	if f.says("regex", "pattern", "lookaround", "look-around", "lookahead") {
		words = append(words, "pattern")
	}
	for _, keyword := range optionalKeywords {
		if !slices.Contains(words, keyword) {
			continue
		}
		if keyword == "pattern" && used(oddPattern) {
			keyword = oddPattern
		}
		if used(keyword) {
			d.refusedKeywords = append(slices.Clip(d.refusedKeywords), keyword)
		}
	}
	return len(d.refusedKeywords) > before
}

// withoutKeywords only loosens a tool's schema: calls are still checked against the real one.
func withoutKeywords(t chat.Tool, keywords []string) chat.Tool {
	if root := rawjson.Value(t.Raw).Get("function", "parameters"); root != nil {
		t.Raw = withFunctionField(t.Raw, "parameters", strip(root, keywords))
	}
	return t
}

func strip(schema rawjson.Value, keywords []string) rawjson.Value {
	if schema.Kind() == rawjson.List {
		return schema.WithEach(func(item rawjson.Value) rawjson.Value { return strip(item, keywords) })
	}
	if schema.Kind() != rawjson.Map {
		return schema
	}
	members := schema.Object()
	members.Delete(keywords...)
	if slices.Contains(keywords, oddPattern) {
		if _, err := regexp.Compile(members.Get("pattern").Text()); err != nil {
			members.Delete("pattern")
		}
	}
	for i, member := range members {
		switch member.Name {
		case "const", "enum", "default", "examples", "dependentRequired": // data
		case "properties", "patternProperties", "$defs", "definitions": // names, each with a schema
			named := member.Value.Object()
			for j := range named {
				named[j].Value = strip(named[j].Value, keywords)
			}
			members[i].Value = named.Value()
		default:
			members[i].Value = strip(member.Value, keywords)
		}
	}
	return members.Value()
}
