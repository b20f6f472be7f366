package budgets

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"
	"time"
)

// An Account is who pays. Spend belongs to the names, so it outlives a change
// of a limit's amount.
type Account struct {
	Key        string
	User       string
	Limits     []Limit
	Concurrent int // requests at once, across all processes; 0 is no limit

	Teams  []Team            // the key's own first, then each one above it
	Labels map[string]string // to sum its calls by
}

// A Team has limits that all the keys in and below it share. Its spend is kept
// as if it were the key "team/NAME", so no key may have such a name.
type Team struct {
	Name   string
	Limits []Limit
}

// AllLimits returns the key's limits, and then those of each of its teams.
// Balances come in this order.
func (a Account) AllLimits() []Limit {
	limits := slices.Clip(a.Limits)
	for _, team := range a.Teams {
		limits = append(limits, team.Limits...)
	}
	return limits
}

func (a Account) limited(unit Unit) bool {
	return slices.ContainsFunc(a.AllLimits(), func(l Limit) bool { return l.Unit == unit })
}

// A level is the key or one of its teams. The store changes one level at a time,
// since in a cluster each has a hash slot of its own.
type level struct {
	key    string // in the store
	team   string // empty for the key itself
	limits []Limit
	first  int // where they begin among AllLimits
}

func teamKey(name string) string { return "team/" + name }

func (a Account) levels() []level {
	levels := append(make([]level, 0, 1+len(a.Teams)), level{key: a.Key, limits: a.Limits})
	first := len(a.Limits)
	for _, team := range a.Teams {
		levels = append(levels, level{key: teamKey(team.Name), team: team.Name, limits: team.Limits, first: first})
		first += len(team.Limits)
	}
	return levels
}

// counter names, among a level's counters, the one for l's window that closes
// at end. A new window is a new counter, so nothing ever has to be reset.
func (a Account) counter(l Limit, end time.Time) string {
	name := make([]byte, 0, 64)
	name = append(append(append(name, l.Unit...), ':'), l.Per...)
	if !end.IsZero() {
		name = strconv.AppendInt(append(name, ':'), end.Unix(), 10)
	}
	if l.EachUser {
		user := sha256.Sum256([]byte(a.User))
		name = hex.AppendEncode(append(name, ':'), user[:16])
	}
	return string(name)
}
