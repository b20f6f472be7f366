package secret

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"toolgate/internal/config"
)

var (
	// A variable in prose has a $ before it or an underscore in it.
	variable = regexp.MustCompile(`\$\{?([A-Z][A-Z0-9_]*)\b|\b([A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+)\b`)
	// In prose, such names are more often columns than variables.
	databaseKey = regexp.MustCompile(`^(PRIMARY|FOREIGN|SORT|PARTITION|CACHE)_KEY$`)
)

// Variables returns the names of the secret-looking variables in environ, which
// is in the form of os.Environ.
func Variables(environ []string) []string {
	var names []string
	for _, entry := range environ {
		if name, value, _ := strings.Cut(entry, "="); value != "" && config.LooksSecret(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// CheckConfig fails if the settings would show a secret to a model or to a
// sandbox. The error names each place, and never the secret.
func CheckConfig(cfg *config.Config) error {
	c := checker{masker: NewMasker(cfg.Secrets()), seen: map[string]bool{}}
	for _, name := range slices.Sorted(maps.Keys(cfg.Sandbox.Env)) {
		c.sandbox("sandbox.env."+name, cfg.Sandbox.Env[name])
	}
	for _, tool := range cfg.CustomTools {
		place := "custom_tools." + tool.Name
		c.sandbox(place+".command", tool.Command)
		c.prompt(place+".description", tool.Description)
		c.prompt(place+".parameters", fmt.Sprint(tool.Parameters))
	}
	c.profile("profiles.default", cfg.Profile("default")) // first, since the others inherit from it
	for _, name := range slices.Sorted(maps.Keys(cfg.Profiles)) {
		c.profile("profiles."+name, cfg.Profiles[name])
	}
	for _, key := range cfg.Keys {
		c.profile("keys."+key.Name, key.Profile)
	}
	return errors.Join(c.faults...)
}

type checker struct {
	masker *Masker
	seen   map[string]bool // so that what is inherited is reported once
	faults []error
}

// sandbox lets pass a token that the settings use for nothing else: that one is meant for the sandbox.
func (c *checker) sandbox(place, text string) {
	if len(c.masker.known.Load().find(nil, text)) > 0 {
		c.faults = append(c.faults, fmt.Errorf(
			"%s holds a configured secret, which any tool call could read; use a custom tool with http, whose credentials stay in the proxy", place))
	}
}

// prompt reports whether text is new and holds no secret.
func (c *checker) prompt(place, text string) bool {
	if c.seen[text] {
		return false
	}
	c.seen[text] = true
	_, count := c.masker.Mask(text)
	if count > 0 {
		c.faults = append(c.faults, fmt.Errorf("%s holds a secret, which would be sent to the model; take it out", place))
	}
	return count == 0
}

func (c *checker) profile(place string, profile *config.Profile) {
	if profile == nil { // the settings of a single key have no profiles
		return
	}
	for _, name := range slices.Sorted(maps.Keys(profile.ToolOverrides)) {
		c.prompt(place+".tool_overrides."+name+".description", profile.ToolOverrides[name].Description)
	}
	if !c.prompt(place+".instructions", profile.Instructions) {
		return
	}
	for _, match := range variable.FindAllStringSubmatch(profile.Instructions, -1) {
		if name := match[1] + match[2]; config.LooksSecret(name) && !databaseKey.MatchString(name) {
			c.faults = append(c.faults, fmt.Errorf(
				"%s.instructions names %s, which looks like a secret and would send the model looking for it; take it out", place, name))
			return
		}
	}
}
