package cachemark

import (
	"slices"
	"strings"
	"testing"

	"toolgate/internal/rawjson"
)

func TestPlaces(t *testing.T) {
	content := map[string]string{
		"":       `{"text":"a quoted \"cache_control\": {}","cache_control":null}`,
		"short":  `{"cache_control": {"type":"ephemeral"}}`,
		"long":   `{"cache_control":{"type":"ephemeral","ttl":"1h"}}`,
		"thrice": `[{"cache_control":{}},{"cache_control":{}},{"cache_control":{}}]`,
	}
	for _, c := range []struct {
		name, messages, automatic string
		want                      []int
	}{
		{"a first call", "system user", "", []int{1, 0}},
		{"no system text", "user", "", []int{0}},
		{"a later round", "system user assistant tool tool assistant tool tool", "", []int{7, 4, 0}},
		{"what the client marked is left alone", "system:short user assistant user:short", "", []int{1}},
		{"the end comes first", "system:thrice user assistant user", "", []int{3}},
		{"no mark is left", "system:thrice user:short assistant user", "", nil},
		{"none before a mark for an hour", "system user:long assistant user", "", []int{3}},
		{"the automatic mark counts", "system:thrice user assistant user", `{"type":"ephemeral"}`, nil},
		{"the automatic mark is the end's", "system user assistant user", `{"type":"ephemeral"}`, []int{1, 0}},
		{"the automatic mark lasts an hour", "system user", `{"type":"ephemeral","ttl":"1h"}`, nil},
	} {
		p := Prompt{Automatic: rawjson.Value(c.automatic)}
		for message := range strings.FieldsSeq(c.messages) {
			role, marks, _ := strings.Cut(message, ":")
			p.Message(role, rawjson.Value(content[marks]))
		}
		if got := p.Places(); !slices.Equal(got, c.want) {
			t.Errorf("%s: marks at %v, want %v", c.name, got, c.want)
		}
	}
}
