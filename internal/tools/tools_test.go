package tools

import (
	"encoding/json"
	"log/slog"
	"regexp"
	"strings"
	"testing"

	"toolgate/internal/config"
	"toolgate/internal/testenv"
	"toolgate/sandbox"
	"toolgate/toolexec"
)

func offer(t *testing.T, profile *config.Profile, programs ...string) *toolexec.Set {
	t.Helper()
	all, err := New(Options{Config: config.Default(), Programs: programs})
	if err != nil {
		t.Fatal(err)
	}
	set, err := all.Select(profile, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func TestTheDefaultProfileAddsUnder4500Bytes(t *testing.T) {
	// As many programs as a well-stocked host has, with names longer than theirs.
	programs := strings.Fields("bash python3" + strings.Repeat(" program", 48))
	set := offer(t, config.DefaultProfile(), programs...)
	system, _ := json.Marshal(map[string]string{"role": "system", "content": set.Instructions()})
	size := len(system) + len(`,,"tools":[]`)
	for _, d := range set.Definitions() {
		size += len(d.Raw) + len(",")
	}
	t.Logf("%d bytes", size)
	if size >= 4500 || len(set.Definitions()) != 8 {
		t.Errorf("%d tools add %d bytes", len(set.Definitions()), size)
	}
}

func TestBuiltInSchemasArePlain(t *testing.T) {
	everything := config.DefaultProfile()
	everything.Tools = []string{"*"}
	fancy := regexp.MustCompile(`"(\$\w+|const|anyOf|oneOf|allOf|additionalProperties)":|"type":\[`)
	definitions := offer(t, everything, "python3").Definitions()
	for _, d := range definitions {
		if found := fancy.Find(d.Raw); found != nil || !json.Valid(d.Raw) {
			t.Errorf("%s has %s", d.Name, found)
		}
	}
	if len(definitions) != 14 {
		t.Errorf("there are %d tools", len(definitions))
	}
}

func TestTheManualFitsTheSandbox(t *testing.T) {
	profile := config.DefaultProfile()
	set := offer(t, profile, "git", "node")
	if bash := string(set.Definitions()[0].Raw); set.Has("execute_code") || !strings.Contains(bash, "POSIX sh. Installed: git node.") {
		t.Errorf("without Python or bash: %s", bash)
	}
	if text := set.Instructions(); strings.Count(text, sandbox.Workspace) != 1 || !strings.Contains(text, "no network") {
		t.Error(text)
	}
	profile.Policy.Egress = []string{"*.example.com"}
	if text := offer(t, profile).Instructions(); !strings.Contains(text, "*.example.com") || strings.Contains(text, "no network") {
		t.Error(text)
	}
}

func TestFaultsInTheSettingsStopTheStart(t *testing.T) {
	for want, spoil := range map[string]func(*config.Config){
		`profiles.default.tools names "file"`: func(c *config.Config) { c.Profiles["default"].Tools = []string{"file"} },
		`keys[0].tools names "shell"`: func(c *config.Config) {
			c.Keys = []config.Key{{Profile: &config.Profile{Tools: []string{"shell"}}}}
		},
		`"grep" is taken`: func(c *config.Config) { c.CustomTools = []config.CustomTool{{Name: "grep", Command: "true"}} },
		`"web" is taken`:  func(c *config.Config) { c.MCPServers = []config.MCPServer{{Name: "web", Command: "true"}} },
		`parameters of tool sum are not a JSON Schema`: func(c *config.Config) {
			c.CustomTools = []config.CustomTool{{Name: "sum", Command: "true", Parameters: map[string]any{"required": "a"}}}
		},
	} {
		cfg := config.Default()
		spoil(cfg)
		if _, err := New(Options{Config: cfg, Log: slog.New(slog.DiscardHandler)}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAnMCPServerNeedsNoLog(t *testing.T) {
	cfg := config.Default()
	cfg.MCPServers = []config.MCPServer{{Name: "absent", Command: t.TempDir() + "/absent"}}
	all, err := New(Options{Config: cfg})
	if err != nil {
		t.Fatal(err)
	}
	defer all.Close()
	testenv.Eventually(t, "the server to have been tried", all.Ready)
}
