package run

import (
	"strings"
	"testing"

	"toolgate/internal/chat"
	"toolgate/internal/history"
)

func TestARefusalAlwaysShortensTheNextFit(t *testing.T) {
	var items []history.Item
	for range 40 {
		text := strings.Repeat("word ", 100)
		items = append(items, history.Item{Message: chat.User(text)}, history.Item{Message: chat.Assistant(text)})
	}
	items = append(items, history.Item{Message: chat.User("and now?")})

	for name, told := range map[string]struct{ limit, prompt int }{
		"no figures":                     {},
		"a limit below the estimate":     {limit: 4000},
		"a limit above the estimate":     {limit: 30000},
		"a count far above the estimate": {limit: 30000, prompt: 60000},
	} {
		var w window
		sent := len(items) + 1
		for attempt := range maxOverflows + 1 {
			messages, _, err := w.fit(items)
			if err != nil || len(messages) >= sent {
				t.Fatalf("%s: attempt %d sent %d messages after %d: %v", name, attempt, len(messages), sent, err)
			}
			sent = len(messages)
			w.refused(told.limit, told.prompt)
		}
	}
}
