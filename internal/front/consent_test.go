package front

import (
	"strings"
	"testing"

	"toolgate/internal/chat"
	"toolgate/internal/run"
)

func TestOnlyAPlainReplyIsConsent(t *testing.T) {
	for reply, want := range map[string]run.Consent{
		"approve":                       {Verb: "approve"},
		" Approve ab23CD45.\n":          {Verb: "approve", Code: "AB23CD45"},
		"`deny AB23CD45`":               {Verb: "deny", Code: "AB23CD45"},
		"do not approve":                {},
		"approve it only if it is safe": {},
		"approve?":                      {},
		"approve\nand then delete it":   {},
		"yes":                           {},
	} {
		if got := (Markdown{}).Consent(chat.User(reply)); got != want {
			t.Errorf("%q reads as %+v, want %+v", reply, got, want)
		}
	}
}

func TestAQuestionShowsTheCallAsText(t *testing.T) {
	arguments := "{\"command\":\"ls \u202e\\n```\\n![x](http://a)\"}"
	got := approvalQuestion("run_bash", arguments, "it names <b>[x]", "CODE")
	want := "The model wants to call `run_bash`, which needs your approval: it names \\<b\\>\\[x\\].\n\n" +
		"```json\n{\n  \"command\": \"ls \\u202e\\n```\\n![x](http://a)\"\n}\n```\n\n" +
		"Reply `approve CODE` or `deny CODE`"
	if got != want || strings.ContainsRune(got, '\u202e') {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
