package config

import (
	"strings"
	"testing"
)

func TestFaultsInTeamsTokensAndAlertsNameTheirCure(t *testing.T) {
	for variable, want := range map[string]string{
		"TEAMS=[{name: a}, {name: a}]":                                   `teams[1] is a second team named "a"`,
		"TEAMS=[{name: a, parent: b}, {name: b, parent: a}]":             "below itself",
		"TEAMS=[{name: acme}, {name: b, parent: acne}]":                  "did you mean acme?",
		"KEYS=[{name: k, key: s, team: data}]":                           "keys[0].team names the team",
		"KEYS=[{name: k, key: s, users: [{budgets: []}]}]":               "keys[0].users[0] needs a name",
		"ADMIN__TOKENS=[{name: a, token: t}]":                            "has no role",
		"ADMIN__TOKENS=[{name: a, role: viewer}]":                        "admin.tokens[0].token is missing",
		"ADMIN={token: t, tokens: [{name: a, token: t, role: billing}]}": "the same token as admin.token",
		"ALERTS={url: 'https://hooks.example.com', secret: 'a word'}":    "openssl rand",
		"ALERTS__AT=80": "such as 0.8",
	} {
		_, err := Load(Source{Environ: []string{envPrefix + variable}, Flags: Flags{DataDir: t.TempDir()}})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", variable, err, want)
		}
	}
}
