// Package config reads Toolgate's settings: defaults, then a YAML file, then
// the environment, then flags. Loading is strict, and every error names the
// place of the fault and its cure.
//
// A loaded Config is read-only and may be shared between goroutines.
package config

import (
	"iter"
	"maps"
	"slices"
	"time"
)

// Config is all the settings. docs/configuration.md describes each one. The
// range and oneof tags bound what a setting accepts; no number may be negative.
type Config struct {
	Listen              string        `koanf:"listen"`
	PublicURL           string        `koanf:"public_url"` // without a last slash
	DataDir             string        `koanf:"data_dir"`   // absolute, once loaded
	Redis               string        `koanf:"redis"`
	Blobs               string        `koanf:"blobs"`
	MaxRequestSize      Size          `koanf:"max_request_size" range:"1KiB..1GiB"`
	MaxRequestsInFlight int           `koanf:"max_requests_in_flight" range:"1.."`
	MaxBytesInFlight    Size          `koanf:"max_bytes_in_flight" range:"1KiB.."`
	ShutdownDelay       time.Duration `koanf:"shutdown_delay"`
	ShutdownTimeout     time.Duration `koanf:"shutdown_timeout"`
	Log                 Log           `koanf:"log"`
	Audit               Audit         `koanf:"audit"`
	Admin               Admin         `koanf:"admin"`
	Teams               []Team        `koanf:"teams"`
	Alerts              Alerts        `koanf:"alerts"`
	Upstreams           []Upstream    `koanf:"upstreams"`
	Models              []Model       `koanf:"models"`
	Prices              Prices        `koanf:"prices"`
	Sandbox             Sandbox       `koanf:"sandbox"`
	Sessions            Sessions      `koanf:"sessions"`
	MCPServers          []MCPServer   `koanf:"mcp_servers"`
	CustomTools         []CustomTool  `koanf:"custom_tools"`

	// Profiles holds the built-in profiles and the file's, each fully merged.
	Profiles map[string]*Profile `koanf:"-"`
	Keys     []Key               `koanf:"-"`

	// File and SHA256 identify the file that was read, if there was one.
	File   string `koanf:"-"`
	SHA256 string `koanf:"-"`

	secrets []string // for masking only: authentication uses Key.SHA256
}

// Log is the program's own log.
type Log struct {
	Level  string `koanf:"level" oneof:"debug,info,warn,error"`
	Format string `koanf:"format" oneof:"text,json"`
}

// Audit is the audit trail.
type Audit struct {
	Content     bool          `koanf:"content"`
	Retention   time.Duration `koanf:"retention" range:"1s.."`
	MaxFileSize Size          `koanf:"max_file_size" range:"1KiB.."`
}

// Sessions says how conversations are recognised and how much of them is kept.
type Sessions struct {
	TTL             time.Duration `koanf:"ttl" range:"1s.."`
	Quota           Size          `koanf:"quota" range:"1KiB.."`
	NameHeaders     []string      `koanf:"name_headers"`
	BranchHeaders   []string      `koanf:"branch_headers"`
	UserHeaders     []string      `koanf:"user_headers"`
	UserNameHeaders []string      `koanf:"user_name_headers"`
}

// Open reports whether the settings name no keys.
func (c *Config) Open() bool { return len(c.Keys) == 0 }

// Profile returns the profile of that name, or nil.
func (c *Config) Profile(name string) *Profile { return c.Profiles[name] }

// AllProfiles yields every profile, and then that of each key that overrides
// something, with its place for an Error.
func (c *Config) AllProfiles() iter.Seq2[string, *Profile] {
	return func(yield func(string, *Profile) bool) {
		for _, name := range slices.Sorted(maps.Keys(c.Profiles)) {
			if !yield(join("profiles", name), c.Profiles[name]) {
				return
			}
		}
		for _, key := range c.Keys {
			if key.Profile != c.Profiles[key.ProfileName] && !yield("the key "+key.Name, key.Profile) {
				return
			}
		}
	}
}
