package app

import (
	"errors"
	"strings"
	"testing"

	"toolgate/internal/config"
)

func TestCheckNamesWhoseRulesAreBad(t *testing.T) {
	for variable, want := range map[string]string{
		`TOOLGATE_PROFILES__CHAT__POLICY__DENY_PATHS=["["]`:                   "profiles.chat has a bad policy",
		`TOOLGATE_KEYS=[{name: a, key: secret, policy: {deny_paths: ["["]}}]`: "the key a has a bad policy",
	} {
		cfg, err := config.Load(config.Source{Environ: []string{variable}, Flags: config.Flags{DataDir: t.TempDir()}})
		if err != nil {
			t.Fatal(err)
		}
		if err := Check(cfg); !errors.As(err, new(*config.Error)) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", variable, err, want)
		}
	}
}
