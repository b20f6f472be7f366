package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
)

// Profile is what a key may do.
type Profile struct {
	Models        []string                `koanf:"models"`
	Aliases       []Alias                 `koanf:"aliases"`
	Tools         []string                `koanf:"tools"`                                  // toolsets or tools; "*" is all, "-name" takes one out
	Inject        string                  `koanf:"inject" oneof:",always,auto,on_request"` // "" is always or auto, by the client
	Instructions  string                  `koanf:"instructions"`
	Skills        []string                `koanf:"skills"` // folders; absolute, once loaded
	FileSources   []FileSource            `koanf:"file_sources"`
	ToolOverrides map[string]ToolOverride `koanf:"tool_overrides"`
	LogLevel      string                  `koanf:"log_level" oneof:",debug,info,warn,error"`
	Budgets       []Budget                `koanf:"budgets"`
	Limits        Limits                  `koanf:"limits"`
	Policy        Policy                  `koanf:"policy"`
	Workspace     Workspace               `koanf:"workspace"`
	Progress      string                  `koanf:"progress" oneof:"none,reasoning"`
	ForwardRoutes []string                `koanf:"forward_routes"`
	ShowNotices   bool                    `koanf:"show_notices"`
	ListNoTools   bool                    `koanf:"list_notools"`

	// These say that imply chose the value, so that a layer on top chooses anew.
	impliedMode, impliedApprover bool
}

// ToolOverride changes one tool. Zero fields change nothing.
type ToolOverride struct {
	Description string        `koanf:"description"`
	Timeout     time.Duration `koanf:"timeout" range:"1ms..1d"`
}

// Limits bound one request or one session.
type Limits struct {
	Iterations         int           `koanf:"iterations" range:"1..10000"`
	SessionToolCalls   int           `koanf:"session_tool_calls" range:"1.."`
	SessionUSD         float64       `koanf:"session_usd" range:"0.000000001..1000000"`
	ContextTokens      int           `koanf:"context_tokens"`
	MaxOutputTokens    int           `koanf:"max_output_tokens"`
	HistoryTokens      int           `koanf:"history_tokens"`
	ToolTimeout        time.Duration `koanf:"tool_timeout" range:"1ms..1d"`
	ToolResultSize     Size          `koanf:"tool_result_size" range:"256..16MiB"`
	RequestTimeout     time.Duration `koanf:"request_timeout" range:"1ms..7d"`
	RetryWait          time.Duration `koanf:"retry_wait" range:"0s..1h"`
	ConcurrentRequests int           `koanf:"concurrent_requests"`
	Sandboxes          int           `koanf:"sandboxes"`
	IdempotencyKeys    int           `koanf:"idempotency_keys"`
	Storage            Size          `koanf:"storage"`
}

// Policy is what the gate allows, asks about and denies.
type Policy struct {
	Mode            string        `koanf:"mode" oneof:"auto,accept_edits,ask"`
	Approver        string        `koanf:"approver" oneof:"user,operator,none"`
	ApprovalTimeout time.Duration `koanf:"approval_timeout" range:"1ms..7d"`
	Shell           string        `koanf:"shell" oneof:"standard,strict"`
	DenyCommands    []string      `koanf:"deny_commands"`
	ConfirmCommands []string      `koanf:"confirm_commands"`
	AllowCommands   []string      `koanf:"allow_commands"`
	ConfirmTools    []string      `koanf:"confirm_tools"`
	DenyPaths       []string      `koanf:"deny_paths"`
	Egress          []string      `koanf:"egress"`
	WebAllowPrivate []string      `koanf:"web_allow_private"`
	WrapUserInput   bool          `koanf:"wrap_user_input"`
}

// Workspace names a host folder to use in place of a disposable workspace.
type Workspace struct {
	Mount    string `koanf:"mount"`
	ReadOnly bool   `koanf:"read_only"`
}

// draft returns a copy to lay further settings over. It shares lists and maps
// with p, which is safe because the decoder replaces them and never edits them.
func (p Profile) draft() *Profile {
	if p.impliedMode {
		p.Policy.Mode = ""
	}
	if p.impliedApprover {
		p.Policy.Approver = ""
	}
	return &p
}

// imply gives a draft the defaults that depend on its other fields.
func (p *Profile) imply() *Profile {
	p.impliedMode, p.impliedApprover = p.Policy.Mode == "", p.Policy.Approver == ""
	if p.impliedMode {
		p.Policy.Mode = "auto"
		if p.Workspace.Mount != "" && !p.Workspace.ReadOnly {
			p.Policy.Mode = "ask"
		}
	}
	if p.impliedApprover {
		p.Policy.Approver = "user"
		if p.Policy.Mode == "auto" {
			p.Policy.Approver = "none"
		}
	}
	return p
}

// overlay returns base with fields laid over it: maps merge, lists replace.
func (d *decoder) overlay(place string, base *Profile, fields any) (*Profile, error) {
	p := base.draft()
	if err := d.decode(place, fields, p); err != nil {
		return nil, err
	}
	return p.imply(), p.resolve(place, d.environment)
}

// profiles builds each profile from the default one, its built-in namesake if
// it has one, and its entry in the settings.
func (d *decoder) profiles(entries map[string]deferred) (map[string]*Profile, error) {
	base, err := d.overlay("profiles.default", DefaultProfile(), entries["default"].tree)
	if err != nil {
		return nil, err
	}
	profiles := builtInProfiles(base)
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		place := join("profiles", name)
		if err := checkName(place, name); err != nil {
			return nil, err
		}
		if profiles[name], err = d.overlay(place, cmp.Or(profiles[name], base), entries[name].tree); err != nil {
			return nil, err
		}
	}
	return profiles, nil
}

// resolve checks a profile, and makes its paths absolute.
func (p *Profile) resolve(place string, env environment) (err error) {
	if p.Workspace.Mount != "" {
		if p.Workspace.Mount, err = env.absolute(p.Workspace.Mount); err != nil {
			return fault(join(place, "workspace.mount"), "is not a usable path: %v", err)
		}
	}
	p.Skills = slices.Clone(p.Skills)
	for i, folder := range p.Skills {
		if p.Skills[i], err = env.absolute(folder); err != nil {
			return fault(item(join(place, "skills"), i), "is not a usable path: %v", err)
		}
	}
	if p.FileSources, err = resolveFileSources(join(place, "file_sources"), p.FileSources); err != nil {
		return err
	}
	for i, route := range p.ForwardRoutes {
		if route != "*" && !strings.HasPrefix(route, "/") {
			return fault(item(join(place, "forward_routes"), i), "is %q; write a path such as /v1/audio/speech", route)
		}
	}
	return cmp.Or(checkAliases(join(place, "aliases"), p.Aliases), checkBudgets(join(place, "budgets"), p.Budgets))
}
