package rawjson

import (
	"bytes"
	"encoding/json"
	"math"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"
)

var samples = []string{
	``, ` `, `null`, `nul`, `true `, `-0`, `-`, `01`, `1.`, `1.5e+3`, `1e`, `"a`, `"\x"`, `"\u12g4"`, "\"a\nb\"", `"\ud83d\ude00 \ud83d \/"`,
	`"0123456789abcdef\"0123456789 é \\"`, `"!#$ !#$ !#$ ]][[ ]]"`, `[]`, `[,]`, `[1,]`, `[1 2]`, `{"a":1,}`, `{"a" 1}`, `{a:1}`, "{}\x00",
	`{"a":{"b":[1,"two",null]},"\u0061":false}`, `{} {}`, "\"\xff\"", `999999999`, `9999999999`, `{ "a" : [ ] , "c" : { } }`, `[}`, `{"a":[`,
}

// FuzzAgainstStandardLibrary holds the scanner and the string codec to encoding/json's results.
func FuzzAgainstStandardLibrary(f *testing.F) {
	for _, sample := range samples {
		f.Add([]byte(sample))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		value, err := Parse(data)
		if valid := json.Valid(data); valid != (err == nil) && (!valid || !strings.Contains(err.Error(), "nested")) {
			t.Fatalf("encoding/json says valid=%v, Parse says %v", valid, err)
		}
		var want string
		if value.Kind() == String && utf8.Valid(data) && (json.Unmarshal(data, &want) != nil || value.Text() != want) {
			t.Fatalf("Text = %q, want %q", value.Text(), want)
		}
		var members map[string]json.RawMessage
		if opened := Value(data).Object(); value.Kind() == Map && data[0] == '{' && utf8.Valid(data) && json.Unmarshal(data, &members) == nil {
			got := map[string]json.RawMessage{}
			for _, m := range opened {
				got[m.Name] = json.RawMessage(m.Value)
			}
			if !reflect.DeepEqual(got, members) || !bytes.Equal(value.Reopen(Value(`{"a":0,"b":0}`).Object()).Value(), opened.Value()) {
				t.Fatalf("Object = %s", opened.Value())
			}
		}
		var number float64
		if value.Kind() == Number && json.Unmarshal(data, &number) == nil && value.Int() != int(max(math.MinInt32, min(number, math.MaxInt32))) {
			t.Fatalf("Int = %d", value.Int())
		}
		quoted := Quote(string(data))
		if err := json.Unmarshal(quoted, &want); err != nil || want != string(bytes.Runes(data)) || !utf8.Valid(quoted) {
			t.Fatalf("Quote gave %s: %v", quoted, err)
		}
	})
}

func TestEveryByteAtEveryPlaceOfAWord(t *testing.T) {
	for c := range 256 {
		for place := range 17 {
			data := []byte(`"` + strings.Repeat("!", 17) + `"`)
			data[1+place] = byte(c)
			if _, err := Parse(data); (err == nil) != json.Valid(data) {
				t.Errorf("%q: %v", data, err)
			}
		}
	}
}

func TestNestingIsLimited(t *testing.T) {
	nested := func(depth int) []byte { return []byte(strings.Repeat("[", depth) + strings.Repeat("]", depth)) }
	if _, err := Parse(nested(MaxDepth)); err != nil {
		t.Error(err)
	}
	if _, err := Parse(nested(MaxDepth + 1)); err == nil {
		t.Error("one level too many was accepted")
	}
}

func TestEditingKeepsOrderAndBytes(t *testing.T) {
	object := Value(`{"z": 1.0, "gone": 2, "a": {"b" : "\u00e9"}}`).Object()
	object.Set("z", Int(3))
	object.Set("gone", nil)
	object.Set("new", Build("text", "x\n", "absent", Value(nil), "list", Array(Float(0.5), Quote(""))))
	if got, want := string(object.Value()), `{"z":3,"a":{"b" : "\u00e9"},"new":{"text":"x\n","list":[0.5,""]}}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestWholeHoldsBackHalfACharacter(t *testing.T) {
	for escaped, want := range map[string]int{`ab`: 2, `ab\ud83d`: 2, `ab\\ud83d`: 9, `\ud83d\ude00`: 12, "ab€": 5} {
		if got := Whole([]byte(escaped)); got != want {
			t.Errorf("Whole(%q) = %d, want %d", escaped, got, want)
		}
	}
}

func TestBuildingJoiningAndEditingEachElement(t *testing.T) {
	texts := []Value{Quote(""), Quote("a\""), nil, Int(1), Quote("b")}
	got := Build("n", 1, "big", int64(1)<<40, "yes", true, "none", Null, "text", Join(texts, `\n`),
		"list", Value(`[ 1, [2] ]`).WithEach(func(v Value) Value { return Array(v) }), "empty", Null.WithEach(nil))
	if want := `{"n":1,"big":1099511627776,"yes":true,"none":null,"text":"a\"\nb","list":[[1],[[2]]],"empty":[]}`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
