// Package tools assembles the toolsets below it into the proxy's catalogue.
package tools

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"toolgate/internal/config"
	"toolgate/internal/store"
	"toolgate/internal/tool"
	"toolgate/internal/tools/code"
	"toolgate/internal/tools/custom"
	"toolgate/internal/tools/files"
	"toolgate/internal/tools/mcp"
	"toolgate/internal/tools/memory"
	"toolgate/internal/tools/planning"
	"toolgate/internal/tools/terminal"
	"toolgate/internal/tools/web"
	"toolgate/toolexec"
)

// Options is what the toolsets are made from.
type Options struct {
	Config   *config.Config
	Store    store.Store // for memory
	Programs []string    // that the sandboxes have
	Version  string      // the proxy's, which MCP servers are told
	Log      *slog.Logger
}

// Tools is the catalogue, and the connections behind it.
type Tools struct {
	*toolexec.Catalogue
	servers []*mcp.Server
	skills  skillSets
}

// New builds every toolset, and checks the names in every profile and key. All
// its errors are faults in the settings. MCP servers connect in the background.
func New(opts Options) (*Tools, error) {
	declared, err := custom.Tools(opts.Config.CustomTools)
	if err != nil {
		return nil, err
	}
	all := slices.Concat(terminal.Tools(opts.Programs), code.Tools(opts.Programs), files.Tools(),
		web.Tools(), planning.Tools(), memory.NewNotes(opts.Store).Tools(), declared)
	log := cmp.Or(opts.Log, slog.New(slog.DiscardHandler))
	t := &Tools{skills: skillSets{log: log}}
	missing := &missingPackages{sandbox: opts.Config.Sandbox, programs: opts.Programs, log: log}
	for i := range all {
		if all[i].Effect == tool.Execute {
			all[i].Run = missing.explained(all[i].Run)
		}
		if all[i].Sandboxed {
			all[i].Run = t.skills.provided(all[i].Run)
			all[i].Advice = func(p *config.Profile) string { return sandboxAdvice(opts.Config.Sandbox, p) + t.skills.advice(p) }
		}
	}
	var feeds []tool.Feed
	for _, cfg := range opts.Config.MCPServers {
		server := mcp.New(cfg, opts.Version, log)
		t.servers, feeds = append(t.servers, server), append(feeds, server)
	}
	if t.Catalogue, err = toolexec.NewCatalogue(all, feeds...); err != nil {
		return nil, fmt.Errorf("custom_tools or mcp_servers: %w", err)
	}
	if err := t.CheckConfig(opts.Config); err != nil {
		return nil, err
	}
	for _, server := range t.servers {
		server.Start()
	}
	return t, nil
}

// Check reports a tool or a folder of skills that a profile names in vain.
func (t *Tools) Check(profile *config.Profile) error {
	if _, err := t.skills.of(profile); err != nil {
		return err
	}
	return t.Catalogue.Check(profile)
}

// CheckConfig reads the skills afresh, and applies Check to every profile and key.
func (t *Tools) CheckConfig(cfg *config.Config) error {
	t.skills.reload(cfg)
	for _, name := range slices.Sorted(maps.Keys(cfg.Profiles)) {
		if err := t.Check(cfg.Profiles[name]); err != nil {
			return fmt.Errorf("profiles.%s.%w", name, err)
		}
	}
	for i, key := range cfg.Keys {
		if err := t.Check(key.Profile); err != nil {
			return fmt.Errorf("keys[%d].%w", i, err)
		}
	}
	return nil
}

// Ready reports whether every MCP server has been tried once.
func (t *Tools) Ready() bool {
	return !slices.ContainsFunc(t.servers, func(s *mcp.Server) bool { return !s.Ready() })
}

// Close disconnects from the MCP servers, and ends those that the proxy started.
func (t *Tools) Close() {
	var closing sync.WaitGroup
	for _, server := range t.servers {
		closing.Go(server.Close)
	}
	closing.Wait()
}

// sandboxAdvice is what holds for every tool that works in the sandbox.
func sandboxAdvice(cfg config.Sandbox, profile *config.Profile) string {
	text := "Your tools work in a Linux sandbox. Paths are relative to /workspace"
	switch w := profile.Workspace; {
	case w.Mount != "" && w.ReadOnly:
		text += ", which is read-only."
	case w.Mount != "":
		text += ", which holds the user's real files. Uploads are in uploads/. What you put in outputs/ is linked below your answer."
	default:
		text += ". Uploads are in uploads/. Put files for the user in outputs/: they are linked below your answer."
	}
	switch {
	case hasNetwork(cfg):
		return text
	case len(profile.Policy.Egress) > 0:
		return text + " Programs can reach only these hosts, through HTTP_PROXY: " + strings.Join(profile.Policy.Egress, " ")
	}
	return text + " The sandbox has no network."
}

func hasNetwork(cfg config.Sandbox) bool { return cfg.Network != "" && cfg.Network != "none" }
