package run

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"toolgate/internal/chat"
	"toolgate/internal/event"
	"toolgate/internal/history"
	"toolgate/toolexec"
)

// closingReminder goes into the last tool result, since some upstreams allow no user message there.
const closingReminder = "The limit on tool use has been reached, and no further call will run. " +
	"Answer now: say what you found and did, and what is left to do."

// messages returns what the target's model reads: the conversation with its
// hidden rounds and the system text, cut to fit the window.
func (l *loop) messages(ctx context.Context, target history.View, tools *toolexec.Set) ([]chat.Message, error) {
	target.Tools = !tools.Empty()
	items := l.turn.Thread().Splice(target)
	if l.req.Key.Profile.Policy.WrapUserInput && target.Tools {
		wrapUserInput(items)
	}
	for _, round := range l.rounds {
		items = target.Append(items, round)
	}
	l.showPictures(ctx, items)
	if l.closing != nil {
		last := &items[len(items)-1]
		last.Message = last.WithMoreText(closingReminder)
	}
	instructions := tools.Instructions()
	if target.Tools && l.note != "" {
		instructions += "\n\n" + l.note
	}
	before := l.window.last
	messages, fitted, err := l.window.fit(withSystem(items, instructions))
	if fitted.Changed() && (fitted.Shrunk != before.Shrunk || fitted.Dropped != before.Dropped) { // most fits repeat the one before
		l.emit(ctx, event.ContextTrim{TokensBefore: fitted.Before, TokensAfter: fitted.After, Shrunk: fitted.Shrunk, Dropped: fitted.Dropped})
	}
	switch {
	case fitted.ClientCut:
		l.report.notice(fmt.Sprintf("Older messages of this conversation were left out, to fit a context of %d tokens.", l.window.tokens))
	case fitted.Changed():
		l.report.notice("Older tool results were shortened or left out, to fit the model's context.")
	}
	return messages, err
}

// withSystem adds text to the leading system message, or leads with a new one.
func withSystem(items []history.Item, text string) []history.Item {
	if text == "" {
		return items
	}
	lead := chat.WithSystem([]chat.Message{items[0].Message}, text)
	if len(lead) == 1 {
		items[0].Message = lead[0]
		return items
	}
	return slices.Insert(items, 0, history.Item{Message: lead[0]})
}

// wrapUserInput delimits the text of the user's own messages.
func wrapUserInput(items []history.Item) {
	for i, item := range items {
		if item.Role != "user" || item.Hidden {
			continue
		}
		parts := item.Parts()
		if parts == nil {
			items[i].Message = item.WithText(toolexec.WrapUser(item.Text()))
			continue
		}
		for j, part := range parts {
			if part.Type == "text" {
				parts[j] = chat.TextPart(toolexec.WrapUser(part.Text()))
			}
		}
		items[i].Message = item.WithParts(parts)
	}
}

// userWords is all that the user has written in the conversation.
func (l *loop) userWords() string {
	var words strings.Builder
	for _, message := range l.req.Chat.Messages {
		if message.Role == "user" {
			words.WriteString(message.Words())
			words.WriteByte('\n')
		}
	}
	return words.String()
}
