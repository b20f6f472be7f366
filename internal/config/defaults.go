package config

import (
	"slices"
	"time"
)

const day = 24 * time.Hour

// Default returns the settings that hold where nothing is said. It has no
// upstream and no data folder: Load finds those in the environment.
func Default() *Config {
	return &Config{
		Listen:              "127.0.0.1:8686",
		MaxRequestSize:      32 * MiB,
		MaxRequestsInFlight: 8192,
		MaxBytesInFlight:    512 * MiB,
		ShutdownTimeout:     10 * time.Minute,
		Log:                 Log{Level: "info", Format: "text"},
		Audit:               Audit{Content: true, Retention: 90 * day, MaxFileSize: 64 * MiB},
		Admin:               Admin{Listen: "127.0.0.1:8687"},
		Prices:              Prices{Refresh: day},
		Sandbox: Sandbox{
			Backend:       "auto",
			Image:         "python:3.13-slim",
			Network:       "none",
			PoolSize:      3,
			Max:           64,
			IdleTimeout:   10 * time.Minute,
			Memory:        512 * MiB,
			MemoryReserve: 16 * MiB,
			CPUs:          1,
			PIDs:          256,
			WorkspaceSize: 256 * MiB,

			BackgroundTimeout: time.Hour,
			Preload:           []string{"pandas", "matplotlib.pyplot"},
		},
		Sessions: Sessions{
			TTL:   7 * day,
			Quota: GiB,
			// In canonical form, which is looked up without a copy.
			NameHeaders: []string{"X-Toolgate-Session", "X-Openwebui-Chat-Id"},
			UserHeaders: []string{"X-Toolgate-User", "X-Openwebui-User-Id"},

			BranchHeaders:   []string{"X-Openwebui-Chat-Id"},
			UserNameHeaders: []string{"X-Openwebui-User-Email"},
		},
		Profiles: builtInProfiles(DefaultProfile()),
	}
}

// DefaultUpstream returns the settings that each upstream starts from.
func DefaultUpstream() Upstream {
	return Upstream{Models: []string{"*"}, API: "auto", ToolCalls: "auto", Timeout: 120 * time.Second}
}

// DefaultProfile returns the settings that each profile starts from.
func DefaultProfile() *Profile {
	p := &Profile{
		Models:   []string{"*"},
		Tools:    []string{"terminal", "code", "files"},
		Progress: "none",
		Limits: Limits{
			Iterations:       40,
			SessionToolCalls: 200,
			SessionUSD:       5,
			HistoryTokens:    24000,
			ToolTimeout:      120 * time.Second,
			ToolResultSize:   32 * KiB,
			RequestTimeout:   30 * time.Minute,
			RetryWait:        15 * time.Second,
			IdempotencyKeys:  100_000,
		},
		Policy: Policy{ApprovalTimeout: 5 * time.Minute, Shell: "standard"},
	}
	return p.imply()
}

// builtInProfiles derives the profiles that need no declaring from base.
func builtInProfiles(base *Profile) map[string]*Profile {
	derive := func(change func(*Profile)) *Profile {
		p := base.draft()
		change(p)
		return p.imply()
	}
	return map[string]*Profile{
		"default": base,
		"chat": derive(func(p *Profile) {
			p.Progress, p.Policy.Approver, p.ShowNotices, p.ListNoTools = "reasoning", "user", true, true
		}),
		"agent":       derive(func(p *Profile) { p.Tools = withoutWorkspace(p.Tools) }),
		"research":    derive(func(p *Profile) { p.Tools = []string{"web", "planning", "memory"} }),
		"debug":       derive(func(p *Profile) { p.Tools, p.LogLevel = []string{"*"}, "debug" }),
		"passthrough": derive(func(p *Profile) { p.Tools = []string{} }),
	}
}

// NoWorkspace, at the end of a list of tools, takes out those that would give a
// coding agent's model a second shell, and files other than its user's.
var NoWorkspace = []string{"-terminal", "-code", "-files"}

func withoutWorkspace(tools []string) []string {
	if len(tools) == 0 {
		return tools
	}
	return slices.Concat(tools, NoWorkspace)
}

func (u *Upstream) setDefaults() { *u = DefaultUpstream() }

func (h *HTTPTool) setDefaults() { h.Method = "GET" }
