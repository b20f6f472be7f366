package schema

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const example = `{"type":"object","required":["path"],
	"$defs":{"step":{"type":"object","required":["text"],"properties":{"text":{"type":"string"},"done":{"type":"boolean"}}}},
	"properties":{
		"path":{"type":"string"},
		"limit":{"type":"integer","minimum":1,"maximum":2000},
		"all":{"type":"boolean"},
		"scope":{"type":"string","enum":["user","project"]},
		"after":{"anyOf":[{"type":"integer"},{"type":"null"}]},
		"steps":{"type":"array","items":{"$ref":"#/$defs/step"}},
		"extra":{"type":"object"}}}`

func compile(t testing.TB, parameters string) *Schema {
	t.Helper()
	s, err := Compile(parameters, map[string]int{"path": 8})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestSlipsAreMended(t *testing.T) {
	s := compile(t, example)
	for written, want := range map[string]string{
		`{"path":"a","limit":"20"}`:                    `{"limit":20,"path":"a"}`,
		`{"path":"a","limit":20.0}`:                    `{"limit":20,"path":"a"}`,
		`{"path":"a","limit":null}`:                    `{"path":"a"}`,
		`{"path":"a","all":"True"}`:                    `{"all":true,"path":"a"}`,
		`{"path":2024}`:                                `{"path":"2024"}`,
		`{"path":"20"}`:                                `{"path":"20"}`,
		`"{\"path\":\"<a>\"}"`:                         `{"path":"<a>"}`,
		`{"path":"a","path":"b"}`:                      `{"path":"b"}`,
		`{"path":"a","after":null}`:                    `{"after":null,"path":"a"}`,
		`{"path":"a","after":"9007199254740993"}`:      `{"after":9007199254740993,"path":"a"}`,
		`{"path":"a","steps":"[{\"text\":1}]"}`:        `{"path":"a","steps":[{"text":"1"}]}`,
		`{"path":"a","steps":["plan"]}`:                `{"path":"a","steps":[{"text":"plan"}]}`,
		`{"path":"a","extra":{"any":"1","more":null}}`: `{"extra":{"any":"1","more":null},"path":"a"}`,
	} {
		if got, err := s.Check(written); string(got) != want || err != nil {
			t.Errorf("%s became %s, %v; want %s", written, got, err, want)
		}
	}
}

func TestFaultsArePrecise(t *testing.T) {
	s := compile(t, example)
	for written, want := range map[string]string{
		``:                                `"path" is required`,
		`{"path":"ab`:                     `not valid JSON (unexpected EOF): {"path":"ab`,
		`{"path":"a"}{"path":"b"}`:        `not valid JSON`,
		`["a"]`:                           `must be a JSON object, not ["a"]`,
		`{"path":null}`:                   `"path" must be of type string, not null`,
		`{"PATH":"a"}`:                    `"PATH" is not a known field; the fields are after, all, extra, limit, path, scope, steps` + "\n" + `"path" is required`,
		`{"path":"a","limit":"many"}`:     `"limit" must be of type integer, not string`,
		`{"path":"a","limit":1.5}`:        `"limit" must be of type integer, not number`,
		`{"path":"a","limit":0}`:          `"limit" must be at least 1`,
		`{"path":"a","limit":"2001"}`:     `"limit" must be at most 2000`,
		`{"path":"a","limit":1e9999999}`:  `a number is out of range`,
		`{"path":"a","scope":"team"}`:     `"scope" must be one of ["user","project"]`,
		`{"path":"ééééé"}`:                `"path" is 10 bytes long; the most is 8`,
		`{"path":"a","steps":[{"x":1}]}`:  `"steps.0.x" is not a known field; the fields are done, text`,
		strings.Repeat(" ", 8<<20) + `{}`: `the most is 8388608`,
	} {
		if _, err := s.Check(written); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.50s: got %v, want %s", written, err, want)
		}
	}
}

func TestASchemaMayAllowOtherFields(t *testing.T) {
	s := compile(t, `{"type":"object","properties":{"a":{}},"additionalProperties":true}`)
	if got, err := s.Check(`{"b":1}`); string(got) != `{"b":1}` {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestASchemaCannotReadFiles(t *testing.T) {
	file := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(file, []byte(`{}`), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Compile(`{"$ref":"file://`+filepath.ToSlash(file)+`"}`, nil); err == nil {
		t.Error("the reference was followed")
	}
}

func FuzzCheckedArgumentsStayAsTheyAre(f *testing.F) {
	s := compile(f, example)
	f.Add(`{"path":7,"limit":"2e1","steps":["a",{"text":true,"done":"false"}]}`)
	f.Fuzz(func(t *testing.T, written string) {
		once, err := s.Check(written)
		if err != nil {
			return
		}
		if twice, err := s.Check(string(once)); string(twice) != string(once) {
			t.Errorf("%s became %s, then %s, %v", written, once, twice, err)
		}
	})
}
