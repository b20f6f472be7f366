package keys

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"toolgate/internal/config"
)

// The reasons for which a change to a team is refused, apart from a *config.Error
// about one of its fields and the store's errors.
var (
	ErrNoTeam       = errors.New("there is no team of that name")
	ErrTeamExists   = errors.New("belongs to another team; choose a new one")
	ErrTeamReadOnly = errors.New("that team comes from the config file; change it there, and send SIGHUP")
	ErrTeamInUse    = errors.New("is still in that team; move or remove it first")
)

// TeamInfo describes a team to an operator.
type TeamInfo struct {
	config.Team
	FromFile bool           // so it is read-only
	Fields   map[string]any // a stored team's settings
	Created  time.Time
	Problem  error // why the keys in it cannot be used
}

// Teams returns all teams, ordered by name.
func (r *Registry) Teams() []TeamInfo {
	r.mu.RLock()
	defer r.mu.RUnlock()
	var list []TeamInfo
	for _, team := range r.config.Teams {
		list = append(list, TeamInfo{Team: team, FromFile: true})
	}
	for _, rec := range r.teams {
		if !r.fileHasTeam(rec.Name) {
			list = append(list, r.describeTeam(rec))
		}
	}
	slices.SortFunc(list, func(a, b TeamInfo) int { return cmp.Compare(a.Name, b.Name) })
	return list
}

// Team returns the team of that name, or ErrNoTeam.
func (r *Registry) Team(name string) (TeamInfo, error) {
	teams := r.Teams()
	if at := slices.IndexFunc(teams, func(t TeamInfo) bool { return t.Name == name }); at >= 0 {
		return teams[at], nil
	}
	return TeamInfo{}, ErrNoTeam
}

func (r *Registry) describeTeam(rec record) TeamInfo {
	team, err := rec.team()
	if err == nil {
		_, err = r.settings.Lineage("parent", rec.Name)
	}
	team.Name = rec.Name
	return TeamInfo{Team: team, Fields: rec.Fields, Created: rec.Created, Problem: err}
}

func (rec record) team() (config.Team, error) {
	return config.ResolveTeam(patch(rec.Fields, map[string]any{"name": rec.Name}))
}

// storedTeams leaves out those that cannot be read, which makes their keys unusable.
func (r *Registry) storedTeams() []config.Team {
	var teams []config.Team
	for _, rec := range r.teams {
		if team, err := rec.team(); err == nil {
			teams = append(teams, team)
		}
	}
	return teams
}

func (r *Registry) fileHasTeam(name string) bool {
	return slices.ContainsFunc(r.config.Teams, func(t config.Team) bool { return t.Name == name })
}

// CreateTeam stores a team with the fields of an entry in the config file.
func (r *Registry) CreateTeam(ctx context.Context, fields map[string]any) (TeamInfo, error) {
	name, _ := fields["name"].(string)
	return r.changeTeam(ctx, func() (record, error) {
		if _, stored := r.teams[name]; stored || r.fileHasTeam(name) {
			return record{}, fmt.Errorf("the name %q %w", name, ErrTeamExists)
		}
		if name == "" {
			return record{}, &config.Error{Place: "name", Problem: "is missing; give the team a name, as a string"}
		}
		return r.prepareTeam(record{Name: name, Created: time.Now().UTC()}, fields)
	})
}

// UpdateTeam applies a JSON merge patch to a stored team's fields.
func (r *Registry) UpdateTeam(ctx context.Context, name string, fields map[string]any) (TeamInfo, error) {
	return r.changeTeam(ctx, func() (record, error) {
		old, err := r.changeableTeam(name)
		if err != nil {
			return old, err
		}
		if newName, given := fields["name"]; given && newName != name {
			return old, &config.Error{Place: "name", Problem: "cannot change, since spend belongs to it; create another team"}
		}
		return r.prepareTeam(old, fields)
	})
}

// DeleteTeam removes a stored team that has no keys and no teams below it.
func (r *Registry) DeleteTeam(ctx context.Context, name string) error {
	_, err := r.changeTeam(ctx, func() (record, error) {
		if _, err := r.changeableTeam(name); err != nil {
			return record{}, err
		}
		for _, key := range r.records {
			if key.Fields["team"] == name {
				return record{}, fmt.Errorf("the key %q %w", key.Name, ErrTeamInUse)
			}
		}
		for _, team := range r.teams {
			if team.Fields["parent"] == name {
				return record{}, fmt.Errorf("the team %q %w", team.Name, ErrTeamInUse)
			}
		}
		return record{Name: name, Revoked: true}, nil
	})
	return err
}

func (r *Registry) changeableTeam(name string) (record, error) {
	rec, stored := r.teams[name]
	switch {
	case r.fileHasTeam(name):
		return rec, ErrTeamReadOnly
	case !stored:
		return rec, ErrNoTeam
	}
	return rec, nil
}

// prepareTeam returns rec with changes applied, if it and all teams below it then have a place.
func (r *Registry) prepareTeam(rec record, changes map[string]any) (record, error) {
	rec.Fields = patch(patch(rec.Fields, changes), map[string]any{"name": nil})
	team, err := rec.team()
	if err != nil {
		return rec, err
	}
	teams := append([]config.Team{team}, r.storedTeams()...)
	after := r.config.WithTeams(teams)
	for _, t := range teams {
		_, before := r.settings.Lineage("parent", t.Name)
		if _, err := after.Lineage("parent", t.Name); err != nil && (before == nil || t.Name == team.Name) {
			return rec, err
		}
	}
	return rec, nil
}

func (r *Registry) changeTeam(ctx context.Context, decide func() (record, error)) (info TeamInfo, err error) {
	err = r.write(ctx, &r.teamLog, decide, func(rec record) {
		r.applyTeam(rec)
		info = r.describeTeam(rec)
	})
	return info, err
}

// applyTeam also gives the stored keys their teams anew.
func (r *Registry) applyTeam(changes ...record) {
	for _, rec := range changes {
		delete(r.teams, rec.Name)
		if !rec.Revoked {
			r.teams[rec.Name] = rec
		}
	}
	r.rebuild()
}
