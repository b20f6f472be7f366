package chat

import (
	"bytes"
	"regexp"
	"strings"
	"sync"

	"toolgate/internal/rawjson"
)

// wrapping matches what models put around an object: a fence, a template's tokens, or a brace too many.
var wrapping = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile("^(?:\\s|```(?:json)?|<\\|\\w+\\|>|</?tool_call>|})*$")
})

// MendArguments returns a function's arguments with those slips mended that
// have one possible meaning. If that does not make them a JSON object, they
// come back as they are: what is cut off or in doubt must not be guessed at.
func MendArguments(arguments string) string {
	value, err := rawjson.Parse([]byte(arguments))
	if err == nil && value.Kind() != rawjson.String {
		return arguments
	}
	text := arguments
	if err == nil { // encoded twice
		text = value.Text()
	}
	start := strings.IndexByte(text, '{')
	if start < 0 || !wrapping().MatchString(text[:start]) {
		return arguments
	}
	object, rest := mendObject(text[start:])
	if _, err := rawjson.Parse(object); err != nil || !wrapping().MatchString(rest) {
		return arguments
	}
	return string(object)
}

// mendObject copies the object that text begins with, without commas before closing brackets.
func mendObject(text string) (object []byte, rest string) {
	for depth := 0; text != ""; {
		c := text[0]
		text = text[1:]
		switch c {
		case '"':
			object, text = mendString(object, text)
			continue
		case '{', '[':
			depth++
		case '}', ']':
			object = bytes.TrimSuffix(bytes.TrimSpace(object), []byte(","))
			depth--
		}
		object = append(object, c)
		if depth == 0 {
			break
		}
	}
	return object, text
}

// mendString appends the string that text is the inside of, with its control
// characters escaped. A backslash that starts no escape, as in \d, stands for
// itself, unless another in the same string leaves open which was meant.
func mendString(dst []byte, text string) (out []byte, rest string) {
	dst = append(dst, '"')
	bare, escaping := false, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"' && bare && escaping:
			return nil, ""
		case c == '"':
			return append(dst, c), text[i+1:]
		case c < ' ':
			dst = append(dst, rawjson.Quote(string(c)).Escaped()...)
		case c != '\\' || i+1 == len(text):
			dst = append(dst, c)
		case strings.IndexByte(`"'\/bfnrtu`, text[i+1]) >= 0:
			i++
			dst, escaping = append(dst, c, text[i]), escaping || text[i] != '"'
		default:
			dst, bare = append(dst, c, c), true
		}
	}
	return nil, ""
}
