package front

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"toolgate/internal/chat"
	"toolgate/internal/run"
)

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

var consentPattern = regexp.MustCompile("(?i)^[\\s`]*(approve|deny)(?:\\s+([a-z0-9]{1,32}))?[\\s`.!]*$")

// Consent takes only a reply that says nothing else.
func (m Markdown) Consent(reply chat.Message) run.Consent {
	match := consentPattern.FindStringSubmatch(reply.Words())
	if match == nil {
		return run.Consent{}
	}
	said := run.Consent{Verb: run.Verb(strings.ToLower(match[1])), Code: strings.ToUpper(match[2])}
	said.Earlier = slices.ContainsFunc(m.Messages, func(m chat.Message) bool {
		return m.Role == "assistant" && strings.Contains(m.Text(), "`approve "+said.Code+"`")
	})
	return said
}
