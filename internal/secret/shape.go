package secret

import "strings"

// A shape is a vendor's token: a prefix, then at least so many letters,
// digits and extra characters.
type shape struct {
	prefixes string
	least    int
	extra    string
}

var shapes = []shape{
	{"sk- xai- pplx- nvapi- tg-", 20, "-_"},
	{"sk_live_ sk_test_ rk_live_ whsec_ gsk_", 20, ""},
	{"ghp_ gho_ ghu_ ghs_ ghr_ hf_ npm_ dop_v1_", 30, ""},
	{"github_pat_ glpat- pypi- dckr_pat_", 20, "-_"},
	{"xoxb- xoxp- xoxa- xoxr- xoxs- xapp-", 20, "-"},
	{"AKIA ASIA", 16, ""},
	{"AIza ya29. GOCSPX-", 28, "-_"},
	{"eyJhbGci eyJ0eXAi eyJraWQi", 40, "-_."}, // JSON web tokens
}

// shapesByInitial has a shape for each prefix, under that prefix's first byte.
var shapesByInitial = func() (table [256][]shape) {
	for _, s := range shapes {
		for prefix := range strings.FieldsSeq(s.prefixes) {
			table[prefix[0]] = append(table[prefix[0]], shape{prefix, s.least, s.extra})
		}
	}
	return table
}()

// findShapes appends the places of the tokens and private keys in text.
func findShapes(spans []span, text string) []span {
	for i := 0; i < len(text); i++ {
		if len(shapesByInitial[text[i]]) == 0 || !startsWord(text, i) {
			continue
		}
		for _, s := range shapesByInitial[text[i]] {
			if !strings.HasPrefix(text[i:], s.prefixes) {
				continue
			}
			start := i + len(s.prefixes)
			end := runEnd(text, start, s.extra)
			if end-start >= s.least && looksRandom(text[start:end]) {
				spans = append(spans, span{i, end})
			}
			i = end - 1
			break
		}
	}
	return findPrivateKeys(spans, text)
}

// startsWord also accepts the place just after an escape such as \n or %20.
func startsWord(text string, i int) bool {
	return i == 0 || !isAlphanumeric(text[i-1]) || i >= 2 && text[i-2] == '\\' || i >= 3 && text[i-3] == '%'
}

func runEnd(text string, i int, extra string) int {
	for i < len(text) && (isAlphanumeric(text[i]) || strings.IndexByte(extra, text[i]) >= 0) {
		i++
	}
	return i
}

// looksRandom tells a token from a name such as sk-learn-tutorial-part-2: it
// has a long stretch without a hyphen, or both cases and digits.
func looksRandom(body string) bool {
	const longStretch = 16
	for stretch := range strings.FieldsFuncSeq(body, func(r rune) bool { return r == '-' || r == '_' }) {
		if len(stretch) >= longStretch {
			return true
		}
	}
	return strings.ContainsAny(body, "0123456789") && body != strings.ToLower(body) && body != strings.ToUpper(body)
}

func isAlphanumeric(c byte) bool {
	return '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
}

// findPrivateKeys appends the places of PEM blocks. A block that was cut short
// is masked as far as it looks like one.
func findPrivateKeys(spans []span, text string) []span {
	const (
		begin, end, dashes = "-----BEGIN ", "-----END ", "-----"
		leastBody          = 40
	)
	for at := 0; ; {
		i := strings.Index(text[at:], begin)
		if i < 0 {
			return spans
		}
		start := at + i
		at = runEnd(text, start+len(begin), " ")
		if !strings.Contains(text[start:at], "PRIVATE KEY") || !strings.HasPrefix(text[at:], dashes) {
			continue
		}
		body := at + len(dashes)
		at = runEnd(text, body, "+/=\\ \t\r\n")
		// A whole block may also hold headers, quotes or the prefixes of grep.
		if n := strings.Index(text[body:], dashes); n >= leastBody && strings.HasPrefix(text[body+n:], end) {
			at = runEnd(text, runEnd(text, body+n+len(end), " "), "-")
		}
		if at-body >= leastBody {
			spans = append(spans, span{start, at})
		}
	}
}
