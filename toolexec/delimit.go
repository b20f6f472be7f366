package toolexec

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	resultTag   = "tool_result"
	externalTag = "external_document"
	userTag     = "user_input"

	// openers are the less-than sign and the characters that pass for it.
	openers      = "<＜﹤‹〈⟨˂ᐸ❮"
	maxAttribute = 300
)

// WrapUser delimits a user's message, for profiles that set wrap_user_input.
func WrapUser(text string) string { return enclose(userTag, defuse(text)) }

// documentTags can only be the proxy's, since a result's own are defused.
var documentTags = regexp.MustCompile(`<` + externalTag + `[^\n]*\n|\n</` + externalTag + `>`)

// Undelimited returns a result's text without the tags that it has for the model.
func Undelimited(text string) string {
	opening, rest, _ := strings.Cut(text, "\n")
	inner, _, closed := strings.Cut(rest, "\n</"+resultTag+">")
	if !closed || !strings.HasPrefix(opening, "<"+resultTag) {
		return text
	}
	return documentTags.ReplaceAllString(inner, "")
}

// enclose puts defused text between tags. Attributes come as name, value.
func enclose(tag, text string, attributes ...string) string {
	var b strings.Builder
	b.WriteString("<" + tag)
	for i := 0; i < len(attributes); i += 2 {
		b.WriteString(" " + attributes[i] + `="` + attribute(attributes[i+1]) + `"`)
	}
	b.WriteString(">\n" + strings.TrimSuffix(text, "\n") + "\n</" + tag + ">")
	return b.String()
}

func attribute(value string) string {
	return strings.Map(func(r rune) rune {
		if r == '"' || r == '>' || strings.ContainsRune(openers, r) || !unicode.IsPrint(r) {
			return '_'
		}
		return r
	}, head(value, maxAttribute))
}

// defuse escapes the opening bracket of anything that a model could take for
// one of our tags. All other markup stays as it is, so that source code survives.
func defuse(text string) string {
	var b strings.Builder
	copied := 0
	for i, r := range text {
		if r != '<' && (r < utf8.RuneSelf || !strings.ContainsRune(openers, r)) {
			continue
		}
		if after := i + utf8.RuneLen(r); spellsTag(text[after:]) {
			b.WriteString(text[copied:i] + "&lt;")
			copied = after
		}
	}
	if copied == 0 {
		return text
	}
	return b.String() + text[copied:]
}

// spellsTag reports whether text begins with a tag's name. A comparison such as
// "n < user_input" does not: only a closing tag may have space before its name.
func spellsTag(text string) bool {
	if strings.HasPrefix(text, " ") && spells(text, userTag) && !strings.HasPrefix(strings.TrimSpace(text), "/") {
		return false
	}
	return spells(text, resultTag) || spells(text, externalTag) || spells(text, userTag)
}

// spells compares in any case and width, and looks past slashes, spaces and
// characters that don't show.
func spells(text, name string) bool {
	for _, r := range text {
		if r >= '！' && r <= '～' {
			r -= '！' - '!'
		}
		switch {
		case unicode.ToLower(r) == rune(name[0]):
			name = name[1:]
			if name == "" {
				return true
			}
		case r != '/' && r != '\\' && !unicode.IsSpace(r) && !unicode.In(r, unicode.Cf, unicode.Cc, unicode.Mn):
			return false
		}
	}
	return false
}
