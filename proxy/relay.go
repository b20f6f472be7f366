package proxy

import (
	"strings"

	"toolgate/internal/chat"
)

// holdsBack reports whether text waits for the end of the turn. A client that
// parses the whole content as JSON must not get an earlier round's narration.
func (t *turn) holdsBack() bool {
	return !t.request.Stream || t.request.WantsJSON && (!t.tools.Empty() || t.withheld)
}

// relay returns the function that passes one round's deltas on, or nil if the client takes none.
func (t *turn) relay() func(chat.Delta) error {
	if t.holdsBack() {
		t.withheld = true
		return nil
	}
	first := true
	return func(d chat.Delta) error {
		if d.Content != "" && d.Choice == 0 {
			if first {
				d.Content, first = t.paragraphBreak()+d.Content, false
			}
			t.shown.WriteString(d.Content)
		}
		return t.out.Delta(d)
	}
}

// say adds a paragraph to the answer.
func (t *turn) say(text string) error {
	if text == "" {
		return nil
	}
	text = t.paragraphBreak() + text
	t.shown.WriteString(text)
	return t.out.Delta(chat.Delta{Content: text})
}

// paragraphBreak is what it takes to leave a blank line after the text so far.
func (t *turn) paragraphBreak() string {
	switch shown := t.shown.String(); {
	case shown == "" || strings.HasSuffix(shown, "\n\n"):
		return ""
	case strings.HasSuffix(shown, "\n"):
		return "\n"
	default:
		return "\n\n"
	}
}
