package proxy

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"toolgate/internal/chat"
	"toolgate/internal/event"
	"toolgate/internal/session"
	"toolgate/toolexec"
)

// closingReminder goes into the last tool result, since some upstreams allow no user message there.
const closingReminder = "The limit on tool use has been reached, and no further call will run. " +
	"Answer now: say what you found and did, and what is left to do."

// messages returns what a model at the target upstream reads: the conversation
// with its hidden rounds and the system text, cut to fit the window.
func (t *turn) messages(ctx context.Context, target string, tools *toolexec.Set) ([]chat.Message, error) {
	history := t.conv.History(session.View{Upstream: target, Model: t.request.Model, Tools: !tools.Empty()})
	if t.profile.Policy.WrapUserInput && !tools.Empty() {
		wrapUserInput(history)
	}
	for _, message := range t.rounds {
		history = append(history, session.Item{Message: message, Hidden: true})
	}
	if t.closing != nil {
		last := &history[len(history)-1]
		last.Message = last.WithMoreText(closingReminder)
	}
	messages, fitted, err := t.window.fit(withSystem(history, tools.Instructions()))
	if fitted.Changed() && t.window.isNewStep(fitted) {
		t.emit(ctx, event.ContextTrim{TokensBefore: fitted.Before, TokensAfter: fitted.After, Shrunk: fitted.Shrunk, Dropped: fitted.Dropped})
	}
	switch {
	case fitted.ClientCut:
		t.report.notice(fmt.Sprintf("Older messages of this conversation were left out, to fit a context of %d tokens.", t.window.tokens))
	case fitted.Changed():
		t.report.notice("Older tool results were shortened or left out, to fit the model's context.")
	}
	return messages, err
}

// withSystem adds text to the leading system message, or leads with a new one.
func withSystem(history []session.Item, text string) []session.Item {
	if text == "" {
		return history
	}
	lead := chat.WithSystem([]chat.Message{history[0].Message}, text)
	if len(lead) == 1 {
		history[0].Message = lead[0]
		return history
	}
	return slices.Insert(history, 0, session.Item{Message: lead[0]})
}

// wrapUserInput delimits the text of the user's own messages.
func wrapUserInput(history []session.Item) {
	for i, item := range history {
		if item.Role != "user" || item.Hidden {
			continue
		}
		parts := item.Parts()
		if parts == nil {
			history[i].Message = item.WithText(toolexec.WrapUser(item.Text()))
			continue
		}
		for j, part := range parts {
			if part.Type == "text" {
				parts[j] = chat.TextPart(toolexec.WrapUser(part.Text()))
			}
		}
		history[i].Message = item.WithParts(parts)
	}
}

// userWords is all that the user has written in the conversation.
func (t *turn) userWords() string {
	var words strings.Builder
	for _, message := range t.request.Messages {
		if message.Role == "user" {
			words.WriteString(message.Text())
			words.WriteByte('\n')
		}
	}
	return words.String()
}
