package front

import (
	"fmt"
	"strings"
	"time"

	"toolgate/internal/rawjson"
	"toolgate/internal/run"
	"toolgate/internal/secret"
)

// maxGist is how many characters of a call its progress line shows.
const maxGist = 120

// progressOf words an event for a person who watches, or returns "".
func progressOf(e run.Event, masker *secret.Masker) string {
	switch e := e.(type) {
	case *run.CallStarted:
		return fmt.Sprintf("Running %s %s\n\n", markdownText(e.Name), gist(e.Arguments, masker))
	case *run.CallEnded:
		return fmt.Sprintf("%s: %s (%s)\n\n", markdownText(shorten(e.Name)), e.Outcome, e.Duration.Round(time.Millisecond))
	case *run.Paused:
		return fmt.Sprintf("Waiting for an operator to approve %s\n\n", markdownText(e.Tool))
	}
	return ""
}

// gist is the start of the argument that says most about a call, as a code span.
func gist(arguments string, masker *secret.Masker) string {
	args, _ := rawjson.Parse([]byte(arguments))
	for _, name := range []string{"command", "code", "pattern", "url", "path"} {
		if text, _ := masker.Mask(args.Get(name).Text()); text != "" {
			line := shorten(strings.Join(strings.Fields(text), " "))
			return "`" + revealed(strings.ReplaceAll(line, "`", "'")) + "`"
		}
	}
	return ""
}

func shorten(text string) string {
	if short := fmt.Sprintf("%.*s", maxGist, text); short != text {
		return short + "…"
	}
	return text
}
