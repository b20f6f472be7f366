package toolexec

import (
	"fmt"
	"slices"
	"strings"

	"toolgate/internal/config"
)

// Select returns the tools for one request: the profile's, less those that
// narrow leaves out, less those whose names the client's own tools have taken.
// narrow reads like the profile's list, or is the one word "none". If it names
// nothing to keep, it keeps all that it doesn't take out.
func (c *Catalogue) Select(profile *config.Profile, narrow, clientTools []string) (*Set, error) {
	set, err := c.setOf(profile)
	if err != nil {
		return nil, err
	}
	for _, name := range narrow {
		name = strings.TrimPrefix(name, "-")
		if name != "none" && !c.mayKnow(name) {
			return nil, fmt.Errorf("%q is not a tool or toolset; use none, or some of: %s", name, strings.Join(names(set.entries), ", "))
		}
	}
	if len(narrow) == 0 && !slices.ContainsFunc(clientTools, set.Has) {
		return set, nil
	}
	if !slices.ContainsFunc(narrow, adds) {
		narrow = append([]string{"*"}, narrow...)
	}
	return set.only(func(e *entry) bool { return e.listed(narrow) && !slices.Contains(clientTools, e.Name) }), nil
}

// listed reports whether a list of names takes e in. A name with a leading
// minus takes out, wherever it stands.
func (e *entry) listed(list []string) (in bool) {
	for _, name := range list {
		name, out := strings.CutPrefix(name, "-")
		if answersTo(name)(e) {
			if out {
				return false
			}
			in = true
		}
	}
	return in
}

func adds(name string) bool { return !strings.HasPrefix(name, "-") }

func answersTo(name string) func(*entry) bool {
	return func(e *entry) bool { return name == "*" || name == e.Name || name == e.Toolset }
}

func names(entries []*entry) []string {
	list := make([]string, len(entries))
	for i, e := range entries {
		list[i] = e.Name
	}
	return list
}
