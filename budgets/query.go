package budgets

import (
	"strings"
	"time"
)

// A Query selects calls. Its fields are day, key, model, user, team, upstream
// and label.NAME. Users, teams and labels are as they were at the time of the call.
type Query struct {
	From, To time.Time // UTC days, both included

	// Where has the value that each field must have, or "" for calls that have none.
	// A team also matches the calls of the teams below it.
	Where map[string]string
}

// IsField reports whether calls can be selected and summed by name.
func IsField(name string) bool {
	return isPlain(name) || name == tagUser || name == tagTeam || name == tagUpstream ||
		len(name) > len(tagLabel) && strings.HasPrefix(name, tagLabel)
}

// isPlain reports whether the store keeps sums by a field also for closed days.
func isPlain(field string) bool { return field == "day" || field == "key" || field == "model" }

func (q Query) selects(at line) bool {
	for field, value := range q.Where {
		if at.get(field) != value && !at.tags.has(field, value) {
			return false
		}
	}
	return true
}

func (at line) get(field string) string {
	switch field {
	case "day":
		return at.day
	case "key":
		return at.key
	case "model":
		return at.model
	}
	return at.tags.get(field)
}
