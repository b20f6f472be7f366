package config

import (
	"slices"
	"strings"
)

// AllowsModel reports whether the profile's models include name.
func (p *Profile) AllowsModel(name string) bool {
	return slices.ContainsFunc(p.Models, func(pattern string) bool { return Match(pattern, name) })
}

// Match reports whether a model's name fits a pattern, in which * stands for
// any text, slashes included.
func Match(pattern, name string) bool {
	first, pattern, wild := strings.Cut(pattern, "*")
	name, ok := strings.CutPrefix(name, first)
	if !ok || !wild {
		return ok && name == ""
	}
	for {
		part, rest, more := strings.Cut(pattern, "*")
		if !more {
			return strings.HasSuffix(name, part)
		}
		_, name, ok = strings.Cut(name, part)
		if !ok {
			return false
		}
		pattern = rest
	}
}

// An Alias gives a model other names, for clients that know only their vendor's.
type Alias struct {
	Name  string `koanf:"name"` // a pattern, as in Match
	Model string `koanf:"model"`
}

// RealModel returns the model that a name stands for. The first alias that
// matches counts, and its model is not looked up again.
func (p *Profile) RealModel(name string) string {
	for _, alias := range p.Aliases {
		if Match(alias.Name, name) {
			return alias.Model
		}
	}
	return name
}

func checkAliases(place string, aliases []Alias) error {
	for i, alias := range aliases {
		switch {
		case alias.Name == "":
			return fault(join(item(place, i), "name"), `is missing; write the name that clients send, such as "claude-*"`)
		case alias.Model == "" || strings.Contains(alias.Model, "*"):
			return fault(join(item(place, i), "model"), "is %q; write the whole name of one model", alias.Model)
		}
	}
	return nil
}
