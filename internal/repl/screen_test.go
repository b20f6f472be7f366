package repl

import (
	"strings"
	"testing"
)

func TestTextCannotDriveTheTerminal(t *testing.T) {
	for text, want := range map[string]string{
		"\x1b]52;c;aGk=\a":     "\ufffd]52;c;aGk=\ufffd",
		"\u009b2J":             "\ufffd2J",
		"\x9b2J":               "\ufffd2J",
		"safe\rrm\b\b":         "saferm\ufffd\ufffd",
		"a\u202egnp.exe":       "a\ufffdgnp.exe",
		"é 漢字 👩\u200d💻\n\tend": "é 漢字 👩\u200d💻\n\tend",
	} {
		if got := inert(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func TestActivityAndAnswersKeepToTheirOwnLines(t *testing.T) {
	var out, status strings.Builder
	s := &screen{out: &out, status: &status}
	s.answer("Let me look.")
	s.activity("Running ls\n\n")
	s.activity("Think")
	s.activity("ing")
	s.answer("\n\nDone.")
	s.endLine()
	if out.String() != "Let me look.\nDone.\n" || status.String() != "  Running ls\n  Thinking\n" {
		t.Errorf("the answer is %q and the activity %q", &out, &status)
	}
}
