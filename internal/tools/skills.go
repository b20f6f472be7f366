package tools

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"sync"

	"toolgate/internal/config"
	"toolgate/internal/skill"
	"toolgate/internal/tool"
)

// skillSets holds the skills of each list of folders, from when the settings were last checked.
type skillSets struct {
	log    *slog.Logger
	loaded sync.Map // of *skill.Set
}

// reload reads each list of folders in the settings once.
func (s *skillSets) reload(cfg *config.Config) {
	read := map[string]bool{}
	for _, profile := range cfg.AllProfiles() {
		if key := skillsKey(profile); !read[key] {
			read[key] = true
			_, _ = s.load(profile) // on failure the old set stays; if there is none, Check reports it
		}
	}
}

// load reads a profile's skills afresh, and logs those that are left out.
func (s *skillSets) load(profile *config.Profile) (*skill.Set, error) {
	set, err := skill.Load(profile.Skills)
	if err != nil {
		return nil, fmt.Errorf("skills: %w", err)
	}
	s.loaded.Store(skillsKey(profile), set)
	for _, fault := range set.Faults {
		s.log.Warn("a skill is left out", "error", fault)
	}
	return set, nil
}

func skillsKey(profile *config.Profile) string { return strings.Join(profile.Skills, "\x00") }

// of reads the folders only if no profile has had them yet, as for a key from the admin API.
func (s *skillSets) of(profile *config.Profile) (*skill.Set, error) {
	if set, ok := s.loaded.Load(skillsKey(profile)); ok {
		return set.(*skill.Set), nil
	}
	return s.load(profile)
}

func (s *skillSets) advice(profile *config.Profile) string {
	if set, err := s.of(profile); err == nil && len(set.Skills) > 0 { // an error is the first call's to report
		return "\n" + set.Advice()
	}
	return ""
}

// provided puts the profile's skills in the sandbox before a tool runs there.
func (s *skillSets) provided(run tool.Func[tool.Result]) tool.Func[tool.Result] {
	return func(ctx context.Context, env *tool.Env, args json.RawMessage) (tool.Result, error) {
		if len(env.Profile.Skills) == 0 {
			return run(ctx, env, args)
		}
		set, err := s.of(env.Profile)
		if err != nil {
			return tool.Result{}, tool.Outage{Err: err}
		}
		sb, err := env.Sandbox(ctx)
		if err != nil {
			return tool.Result{}, err
		}
		failure := sb.ProvideSkills(ctx, set.Digest, set.Archive)
		result, err := run(ctx, env, args) // which may be the very command that makes room for them
		if failure != nil && !env.FromCode {
			result.Note("The skills are missing: %v.", failure)
		}
		return result, err
	}
}
