package proxy

import (
	"strings"
	"testing"

	"toolgate/internal/chat"
	"toolgate/internal/session"
)

func TestARefusalAlwaysShortensTheNextFit(t *testing.T) {
	var history []session.Item
	for range 40 {
		text := strings.Repeat("word ", 100)
		history = append(history, session.Item{Message: chat.User(text)}, session.Item{Message: chat.Assistant(text)})
	}
	history = append(history, session.Item{Message: chat.User("and now?")})

	for name, told := range map[string]struct{ limit, prompt int }{
		"no figures":                     {},
		"a limit below the estimate":     {limit: 4000},
		"a limit above the estimate":     {limit: 30000},
		"a count far above the estimate": {limit: 30000, prompt: 60000},
	} {
		var w window
		sent := len(history) + 1
		for attempt := range maxOverflows + 1 {
			messages, _, err := w.fit(history)
			if err != nil || len(messages) >= sent {
				t.Fatalf("%s: attempt %d sent %d messages after %d: %v", name, attempt, len(messages), sent, err)
			}
			sent = len(messages)
			w.refused(told.limit, told.prompt)
		}
	}
}
