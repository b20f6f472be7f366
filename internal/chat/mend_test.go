package chat

import (
	"cmp"
	"testing"
)

func TestOnlySlipsWithOneMeaningAreMended(t *testing.T) {
	for slip, want := range map[string]string{ // "" for unchanged
		"{\"a\":\"x\n\ty\"}":        `{"a":"x\n\ty"}`,
		`{"a":[1,],"b":",}",}`:      `{"a":[1],"b":",}"}`,
		`"{\"a\":1}"`:               `{"a":1}`,
		"```json\n{\"a\":1}\n```":   `{"a":1}`,
		`{"a":1}<|call|>`:           `{"a":1}`,
		`{"a":1}}`:                  `{"a":1}`,
		`{"a":"grep \"x\|y\" \d+"}`: `{"a":"grep \"x\\|y\" \\d+"}`,
		`{"a":"C:\dir\new"}`:        "",
		`{"a":"it\'s"}`:             "",
		`{"a":"rm -r /tmp/x`:        "",
		`{"a":"x"`:                  "",
		`{"a":1}{"a":2}`:            "",
		`{"a":1},"b":2}`:            "",
		`{"a":"say "hi""}`:          "",
		`"words"`:                   "",
		`{"a": 1 }`:                 "",
	} {
		if got := MendArguments(slip); got != cmp.Or(want, slip) {
			t.Errorf("%s became %s", slip, got)
		}
	}
}
