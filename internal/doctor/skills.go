package doctor

import (
	"context"
	"slices"

	"toolgate/internal/skill"
)

// skills looks at each folder once, whichever profiles and keys name it.
func (e *examination) skills(context.Context) {
	var folders []string
	for _, profile := range e.cfg.AllProfiles() {
		folders = append(folders, profile.Skills...)
	}
	slices.Sort(folders)
	for _, folder := range slices.Compact(folders) {
		set, err := skill.Load([]string{folder})
		if e.fail("skills", err) {
			continue
		}
		e.ok("skills", "%s has %d", folder, len(set.Skills))
		for _, fault := range set.Faults {
			e.warn("skills", "%v", fault)
		}
	}
}
