package proxy

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// newCode returns a code that is short enough to type. It need not be secret:
// only a user's message can carry it, and only for the call that it was made for.
func newCode() string { return rand.Text()[:8] }

// approvalQuestion shows a call exactly as it would run. The arguments are JSON,
// so none of their lines can close the fence.
func approvalQuestion(tool, arguments, reason, code string) string {
	var shown bytes.Buffer
	if json.Indent(&shown, []byte(arguments), "", "  ") != nil {
		shown.Reset()
		fmt.Fprintf(&shown, "%q", arguments)
	}
	return fmt.Sprintf("The model wants to call `%s`, which needs your approval: %s.\n\n```json\n%s\n```\n\nReply `approve %s` or `deny %s`",
		tool, markdownText(strings.TrimSuffix(reason, ".")), revealed(shown.String()), code, code)
}

// revealed spells out the characters that could hide or reorder what a person reads.
func revealed(text string) string {
	var out strings.Builder
	for _, r := range text {
		if r == '\n' || unicode.IsPrint(r) {
			out.WriteRune(r)
		} else {
			fmt.Fprintf(&out, `\u%04x`, r)
		}
	}
	return out.String()
}

// canHideWhatFollows reports whether text may open an HTML element or a terminal's escape sequence.
func canHideWhatFollows(text string) bool { return strings.ContainsAny(text, "<\x1b\u009b") }

// A consent is a user's reply to an approval question.
type consent struct {
	verb string // approve or deny; "" for any other reply
	code string // "" for a bare verb
}

var consentPattern = regexp.MustCompile("(?i)^[\\s`]*(approve|deny)(?:\\s+([a-z0-9]{1,32}))?[\\s`.!]*$")

func readConsent(reply string) consent {
	match := consentPattern.FindStringSubmatch(reply)
	if match == nil {
		return consent{}
	}
	return consent{verb: strings.ToLower(match[1]), code: strings.ToUpper(match[2])}
}
