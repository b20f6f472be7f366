package secret

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"toolgate/internal/config"
)

func TestCheckConfig(t *testing.T) {
	environ := []string{"UPSTREAM=value-of-upstream", "TEAM=the research team"}
	const upstream = "upstreams: [{name: u, base_url: 'https://example.com/v1', api_key: '${UPSTREAM}'}]\n"
	for settings, want := range map[string]string{
		"profiles: {default: {instructions: 'Help ${TEAM}. Mind MAX_TOKENS and the PRIMARY_KEY.'}}": "",
		"sandbox: {env: {TEAM: '${TEAM}'}}":                                                              "",
		"sandbox: {env: {A: 'Bearer ${UPSTREAM}'}}":                                                      "sandbox.env.A",
		"profiles: {p: {instructions: 'Use ${UPSTREAM}'}}":                                               "profiles.p.instructions",
		"profiles: {p: {instructions: 'Look in GITHUB_TOKEN'}}":                                          "names GITHUB_TOKEN",
		"profiles: {p: {tool_overrides: {grep: {description: '${UPSTREAM}'}}}}":                          "tool_overrides.grep",
		"keys: [{name: k, key: a-long-enough-caller-key, instructions: 'Say a-long-enough-caller-key'}]": "keys.k.instructions",
		"custom_tools: [{name: t, description: d, command: 'login ${UPSTREAM}'}]":                        "custom_tools.t.command",
	} {
		file := filepath.Join(t.TempDir(), "config.yaml")
		if err := os.WriteFile(file, []byte(upstream+"data_dir: data\n"+settings), 0o600); err != nil {
			t.Fatal(err)
		}
		cfg, err := config.Load(config.Source{File: file, Environ: environ})
		if err != nil {
			t.Fatal(err)
		}
		switch err := CheckConfig(cfg); {
		case (err == nil) != (want == ""):
			t.Errorf("%s: got %v, want %q", settings, err, want)
		case err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "value-of")):
			t.Errorf("%s: the error should name %q and no secret: %v", settings, want, err)
		}
	}
}

func TestCheckConfigOfOneKey(t *testing.T) {
	key := config.Key{Name: "k", Profile: &config.Profile{Instructions: "Read $DB_PASSWORD."}}
	if err := CheckConfig(&config.Config{Keys: []config.Key{key}}); err == nil || !strings.Contains(err.Error(), "keys.k") {
		t.Errorf("got %v, want the key named", err)
	}
}
