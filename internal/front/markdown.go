package front

import (
	"strings"
	"unicode"
)

// markdownText makes text inert on one line of a Markdown answer.
func markdownText(text string) string {
	var out strings.Builder
	for _, r := range text {
		switch {
		case !unicode.IsPrint(r):
			r = ' '
		case strings.ContainsRune("\\`*[]<>|~", r):
			out.WriteByte('\\')
		}
		out.WriteRune(r)
	}
	return out.String()
}

var linkEscaper = strings.NewReplacer("(", "%28", ")", "%29", " ", "%20")

// markdownLink links to a file, or shows it if it is an image.
func markdownLink(name, url string, image bool) string {
	link := "[" + markdownText(name) + "](" + linkEscaper.Replace(url) + ")"
	if image {
		return "!" + link
	}
	return link
}
