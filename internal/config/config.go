// Package config reads Toolgate's settings: defaults, then a YAML file, then
// the environment, then flags. Loading is strict, and every error names the
// place of the fault and its cure.
//
// A loaded Config is read-only and may be shared between goroutines.
package config

import "time"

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

// Upstream is an OpenAI-compatible server.
type Upstream struct {
	Name       string            `koanf:"name"`
	BaseURL    string            `koanf:"base_url"` // without a last slash
	APIKey     string            `koanf:"api_key"`
	APIVersion string            `koanf:"api_version"`
	Vendor     string            `koanf:"vendor"`
	Models     []string          `koanf:"models"`
	API        string            `koanf:"api" oneof:"auto,chat,responses,messages"`
	Headers    map[string]string `koanf:"headers"`
	ToolCalls  string            `koanf:"tool_calls" oneof:"auto,native,text"`
	Fallbacks  []Fallback        `koanf:"fallbacks"`
	Timeout    time.Duration     `koanf:"timeout" range:"1ms..1d"`
}

// Sandbox is where tools run.
type Sandbox struct {
	Backend           string            `koanf:"backend" oneof:"auto,docker,native,kubernetes"`
	Image             string            `koanf:"image"`
	Runtime           string            `koanf:"runtime"`
	Network           string            `koanf:"network"`
	PoolSize          int               `koanf:"pool_size" range:"0..10000"`
	Max               int               `koanf:"max" range:"1..100000"`
	IdleTimeout       time.Duration     `koanf:"idle_timeout" range:"1ms.."`
	Memory            Size              `koanf:"memory" range:"16MiB.."`
	MemoryReserve     Size              `koanf:"memory_reserve"`
	CPUs              float64           `koanf:"cpus" range:"0.01..1024"`
	PIDs              int               `koanf:"pids" range:"16..1000000"`
	BackgroundTimeout time.Duration     `koanf:"background_timeout"`
	Preload           []string          `koanf:"preload"`
	WorkspaceSize     Size              `koanf:"workspace_size" range:"64KiB.."`
	Env               map[string]string `koanf:"env"`
	Kubernetes        Kubernetes        `koanf:"kubernetes"`
}

// Kubernetes is where, and how, sandboxes run as pods.
type Kubernetes struct {
	Namespace   string `koanf:"namespace"`
	PodTemplate string `koanf:"pod_template"` // a manifest, or the path of one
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

// MCPServer is a source of tools. It has either a Command or a URL.
type MCPServer struct {
	Name    string            `koanf:"name"`
	Command string            `koanf:"command"`
	Args    []string          `koanf:"args"`
	Env     map[string]string `koanf:"env"`
	URL     string            `koanf:"url"`
	Headers map[string]string `koanf:"headers"`
}

// CustomTool is a tool that the operator declares. It has either a Command or HTTP.
type CustomTool struct {
	Name        string         `koanf:"name"`
	Description string         `koanf:"description"`
	Parameters  map[string]any `koanf:"parameters"` // a JSON Schema
	Command     string         `koanf:"command"`
	HTTP        *HTTPTool      `koanf:"http"`
}

// HTTPTool is the request that a custom tool makes.
type HTTPTool struct {
	URL     string            `koanf:"url"`
	Method  string            `koanf:"method" oneof:"GET,HEAD,POST,PUT,PATCH,DELETE"`
	Headers map[string]string `koanf:"headers"`
}

// Open reports whether the settings name no keys.
func (c *Config) Open() bool { return len(c.Keys) == 0 }

// Profile returns the profile of that name, or nil.
func (c *Config) Profile(name string) *Profile { return c.Profiles[name] }
