package config

import (
	"maps"
	"slices"
	"unicode/utf8"
)

const (
	maxTeamLevels  = 4
	maxLabels      = 16
	maxLabelLength = 128
	maxUserName    = 256
)

// A Team has budgets that all the keys in and below it share.
type Team struct {
	Name    string   `koanf:"name"`
	Parent  string   `koanf:"parent"`
	Budgets []Budget `koanf:"budgets"`
}

// A User is an end user of a key, with budgets in place of its budgets for each user.
type User struct {
	Name    string   `koanf:"name"`
	Budgets []Budget `koanf:"budgets"`
}

// ResolveTeam makes a team from fields like those of an entry in the file, given
// as encoding/json decodes them. [Config.Lineage] checks its parent. Errors are *Error.
func ResolveTeam(fields map[string]any) (Team, error) {
	var team Team
	if err := new(decoder).decode("", fields, &team); err != nil {
		return team, err
	}
	return team, team.check("")
}

func (t Team) check(place string) error {
	if err := checkName(join(place, "name"), t.Name); err != nil {
		return err
	}
	return checkBudgets(join(place, "budgets"), t.Budgets)
}

// WithTeams returns a copy of c that also has more teams. Of two with one name, the first counts.
func (c *Config) WithTeams(more []Team) *Config {
	with := *c
	with.Teams = slices.Concat(c.Teams, more)
	return &with
}

// Lineage returns the team of that name and then each one above it, or none for
// "". Its error is an *Error about the setting at place.
func (c *Config) Lineage(place, name string) ([]Team, error) {
	var lineage []Team
	for name != "" {
		at := slices.IndexFunc(c.Teams, named(name))
		switch {
		case len(c.Teams) == 0:
			return nil, fault(place, "names the team %.80q, and there are no teams; add it under teams", name)
		case at < 0:
			return nil, fault(place, "names %.80q, which is not a team; did you mean %s?", name, nearest(name, c.teamNames()))
		case slices.ContainsFunc(lineage, named(name)):
			return nil, fault(place, "puts the team %q below itself; leave out the parent of the topmost team", name)
		case len(lineage) == maxTeamLevels:
			return nil, fault(place, "puts the team %q more than %d levels deep; move it up", lineage[0].Name, maxTeamLevels)
		}
		lineage, name = append(lineage, c.Teams[at]), c.Teams[at].Parent
	}
	return lineage, nil
}

func named(name string) func(Team) bool { return func(t Team) bool { return t.Name == name } }

func (c *Config) teamNames() []string {
	names := make([]string, len(c.Teams))
	for i, team := range c.Teams {
		names[i] = team.Name
	}
	return names
}

func (c *Config) checkTeams() error {
	for i, team := range c.Teams {
		if err := team.check(item("teams", i)); err != nil {
			return err
		}
		if slices.ContainsFunc(c.Teams[:i], named(team.Name)) {
			return fault(item("teams", i), "is a second team named %q; give each its own name", team.Name)
		}
	}
	for i, team := range c.Teams {
		if _, err := c.Lineage(item("teams", i)+".parent", team.Name); err != nil {
			return err
		}
	}
	return nil
}

// membership is the fields of a key that say whose money it spends.
type membership struct {
	Team   string            `koanf:"team"`
	Labels map[string]string `koanf:"labels"`
	Users  []User            `koanf:"users"`
}

func (m membership) resolve(c *Config, place string, key *Key) (err error) {
	if key.Teams, err = c.Lineage(join(place, "team"), m.Team); err != nil {
		return err
	}
	if key.Users, err = resolveUsers(join(place, "users"), m.Users); err != nil {
		return err
	}
	key.Labels = m.Labels
	return checkLabels(join(place, "labels"), m.Labels)
}

func resolveUsers(place string, users []User) (map[string][]Budget, error) {
	resolved := make(map[string][]Budget, len(users))
	for i, user := range users {
		place := item(place, i)
		switch _, taken := resolved[user.Name]; {
		case user.Name == "" || len(user.Name) > maxUserName:
			return nil, fault(place, "needs a name of 1 to %d bytes, as the client sends it", maxUserName)
		case taken:
			return nil, fault(place, "is a second user named %.80q; keep one", user.Name)
		case user.Budgets == nil:
			return nil, fault(place, "has no budgets; add some, or write budgets: [] for a user with no allowance of their own")
		}
		for i := range user.Budgets {
			user.Budgets[i].Each = "user"
		}
		if err := checkBudgets(join(place, "budgets"), user.Budgets); err != nil {
			return nil, err
		}
		resolved[user.Name] = user.Budgets
	}
	return resolved, nil
}

func checkLabels(place string, labels map[string]string) error {
	if len(labels) > maxLabels {
		return fault(place, "has %d entries; use at most %d", len(labels), maxLabels)
	}
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		if !nameSyntax.MatchString(name) {
			return fault(place, "has the name %.80q; use 1 to 64 letters, digits and _ . @ -", name)
		}
		if value := labels[name]; len(value) > maxLabelLength || !utf8.ValidString(value) {
			return fault(join(place, name), "is too long, or not text; use at most %d bytes of UTF-8", maxLabelLength)
		}
	}
	return nil
}

// BudgetsOf returns the key's budgets as they hold for one of its end users, or for none.
func (k *Key) BudgetsOf(user string) []Budget {
	own, named := k.Users[user]
	if !named {
		return k.Profile.Budgets
	}
	shared := slices.DeleteFunc(slices.Clone(k.Profile.Budgets), func(b Budget) bool { return b.Each == "user" })
	return append(shared, own...)
}
