package keys_test

import (
	"testing"

	"toolgate/internal/keys"
	"toolgate/internal/store/storetest"
)

func TestKeysFollowTheirTeamsOnEveryReplicaAndFailClosedWithoutThem(t *testing.T) {
	const company = "TOOLGATE_TEAMS=[{name: acme}]"
	s := storetest.New(t)
	a, b := replica(t, s, company), replica(t, s, company)
	_, err := a.CreateTeam(t.Context(), fields{"name": "data", "parent": "acme"})
	wantError(t, err, nil)
	if !a.Open() {
		t.Error("a team closed an open proxy")
	}
	secret := create(t, b, fields{"name": "etl", "team": "data"})

	_, err = a.UpdateTeam(t.Context(), "data", fields{"budgets": []any{fields{"usd": 5.0, "per": "day"}}})
	wantError(t, err, nil)
	wantError(t, b.Refresh(t.Context()), nil)
	if teams := authenticate(t, b, secret, nil).Teams; len(teams) != 2 || teams[0].Budgets[0].USD != 5 || teams[1].Name != "acme" {
		t.Errorf("the key's teams are %+v", teams)
	}

	b.Reload(settings(t))
	authenticate(t, b, secret, keys.ErrInvalid)
	if team, _ := b.Team("data"); team.Problem == nil || b.List()[0].Problem == nil {
		t.Errorf("no problem is shown for %+v or its key", team)
	}
	wantError(t, b.DeleteTeam(t.Context(), "data"), keys.ErrTeamInUse)
	_, err = b.UpdateTeam(t.Context(), "data", fields{"parent": nil})
	wantError(t, err, nil)
	authenticate(t, b, secret, nil)
}
