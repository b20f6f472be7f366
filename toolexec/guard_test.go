package toolexec_test

import (
	"fmt"
	"strings"
	"testing"

	"toolgate/internal/chat"
	"toolgate/internal/tool/tooltest"
	"toolgate/toolexec"
)

// Each word of a case is a round, and each letter a call. A capital fails, with
// a new message each time; p is a poll whose result changes; w changes the workspace.
// Each round answers with . (fine), w (warned) or S (stopped).
func TestLoopGuards(t *testing.T) {
	for rounds, want := range map[string]string{
		"a a a a a":                     "..wwS",
		"A A A A A":                     ".wwwS",
		"A b A c A d A e A":             "..w.w.w.S",
		"a b a b a b a b a b":           ".....wwwwS",
		"abcd abcd abcd abcd abcd":      "..wwS",
		"abcde abcde abcde abcde abcde": ".....",
		"p p p p p p":                   "......",
		"a b a c a d a e a":             ".........",
		"A w A w A w A w A":             ".........",
		"a a a a w a a":                 "..ww...",
		"aaaaaa a":                      "wS",
	} {
		run, got := tooltest.New(t, nil).Run(), ""
		for n, round := range strings.Fields(rounds) {
			var calls []chat.Call
			var results []toolexec.Result
			for _, letter := range round {
				result := toolexec.Result{Done: true, Outcome: "ok"}
				if letter < 'a' {
					result.Outcome = "error"
				}
				if letter < 'a' || letter == 'p' {
					result.Text = fmt.Sprint(n)
				}
				spelling := `{"x":` + strings.Repeat(" ", n) + `1}`
				calls, results = append(calls, chat.Call{Name: string(letter), Arguments: spelling}), append(results, result)
			}
			switch warning, stop := run.Guard(calls, results, round == "w"); {
			case stop:
				got += "S"
			case warning != "":
				got += "w"
			default:
				got += "."
			}
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", rounds, got, want)
		}
	}
}
