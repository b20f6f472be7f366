package upstream

import (
	"slices"
	"strings"

	"toolgate/internal/rawjson"
)

// quoteContext is how much of a phrase's surroundings an error must share with the request to be quoting it.
const quoteContext = 12

// quotes reports whether the error may have one of the phrases only because the
// request has it. Upstreams quote values that they refuse, and that must teach
// nothing. Single words prove nothing: they are mostly the names of fields. Nor
// does a phrase in other company, since a long prompt has most phrases somewhere.
func (f *failure) quotes(p *plan, phrases []string) bool {
	texts := strings.FieldsFuncSeq(strings.ToLower(string(rawjson.Unescape(nil, p.encoding.Append(nil)))), func(r rune) bool {
		return r < ' ' || r > '~' || r == '"' || r == '\\' // what an error would escape
	})
	phrases = slices.DeleteFunc(slices.Clone(phrases), func(phrase string) bool { return !strings.ContainsAny(phrase, " -/") || !f.says(phrase) })
	for text := range texts {
		for _, phrase := range phrases {
			if at := strings.Index(text, phrase); at >= 0 && f.says(text[max(0, at-quoteContext):min(len(text), at+len(phrase)+quoteContext)]) {
				return true
			}
		}
	}
	return false
}
