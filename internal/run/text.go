package run

import (
	"strings"

	"toolgate/internal/chat"
)

// text is the answer's text as the client has it, and will send it back.
type text struct {
	strings.Builder
	withheld bool  // the model's was not passed on as it came
	opening  bool  // the round has had none yet
	delta    Delta // is reused, so that a stream's pieces need no memory
}

func (t *text) note(d *chat.Delta) {
	if d.Choice == 0 {
		t.WriteString(d.Content)
	}
}

// paragraphBreak is what it takes to leave a blank line after the text so far.
func (t *text) paragraphBreak() string {
	switch shown := t.String(); {
	case shown == "" || strings.HasSuffix(shown, "\n\n"):
		return ""
	case strings.HasSuffix(shown, "\n"):
		return "\n"
	default:
		return "\n\n"
	}
}

// relay returns the function that passes one round's deltas on, or nil if its
// text waits for the end of the turn. A client that parses the whole content as
// JSON must not get an earlier round's narration.
func (l *loop) relay() func(*chat.Delta) error {
	if !l.stream || l.req.Chat.WantsJSON && (!l.tools.Empty() || l.text.withheld) {
		l.text.withheld = true
		return nil
	}
	l.text.opening = true
	return func(d *chat.Delta) error {
		switch {
		case l.links == nil || d.Choice != 0:
		case d.Content == "":
			if err := l.flushLink(); err != nil {
				return err
			}
		default:
			d.Content = l.links.add(d.Content)
			if d.Content == "" {
				return nil
			}
		}
		if l.text.opening && d.Content != "" && d.Choice == 0 {
			d.Content, l.text.opening = l.text.paragraphBreak()+d.Content, false
		}
		return l.write(d)
	}
}

// flushLink passes on the start of a link that the model never finished.
func (l *loop) flushLink() error {
	if l.links == nil || len(l.links.target) == 0 {
		return nil
	}
	return l.write(&chat.Delta{Content: l.links.flush()})
}

// say adds a paragraph to the answer.
func (l *loop) say(paragraph string) error {
	if paragraph == "" {
		return nil
	}
	return l.write(&chat.Delta{Content: l.text.paragraphBreak() + paragraph})
}

func (l *loop) write(d *chat.Delta) error {
	l.text.note(d)
	if !l.stream {
		return nil
	}
	l.text.delta.Delta = d
	return l.send(&l.text.delta)
}
