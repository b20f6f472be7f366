package config

import (
	"os"
	"reflect"
	"strings"
	"testing"
)

// eachSetting visits every setting below t, with the name of the one that holds it.
func eachSetting(t reflect.Type, parent string, visit func(parent, name string, field reflect.StructField)) {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		eachSetting(t.Elem(), parent, visit)
	case reflect.Struct:
		for name, field := range settingsOf(t) {
			visit(parent, name, field)
			eachSetting(shapeOf(field), name, visit)
		}
	}
}

func TestEverySettingIsDocumented(t *testing.T) {
	docs, err := os.ReadFile("../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	has := func(text string) bool { return strings.Contains(string(docs), "`"+text) }
	eachSetting(reflect.TypeFor[document](), "", func(parent, name string, _ reflect.StructField) {
		if !has(name+"`") && !has(name+".") && !has(parent+"."+name+"`") {
			t.Errorf("docs/configuration.md lacks %s", join(parent, name))
		}
	})
}

func TestEveryRangeIsWrittenInItsSettingsUnit(t *testing.T) {
	eachSetting(reflect.TypeFor[document](), "", func(parent, name string, field reflect.StructField) {
		t.Run(join(parent, name), func(t *testing.T) {
			kind := field.Type
			if kind.Kind() == reflect.Pointer {
				kind = kind.Elem()
			}
			for bound := range strings.SplitSeq(field.Tag.Get("range"), "..") {
				if bound == "" {
					continue
				}
				if err := parse(bound, reflect.New(kind).Elem()); err != nil {
					t.Errorf("%q: %v", bound, err)
				}
			}
		})
	})
}
