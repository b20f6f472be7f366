package config

import (
	"cmp"
	"regexp"
)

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

// toolName is what model servers accept as the name of a function.
var toolName = regexp.MustCompile(`^[A-Za-z0-9_][\w-]{0,63}$`)

func checkToolName(place, name string, taken map[string]bool) error {
	switch {
	case !toolName.MatchString(name):
		return fault(place+".name", "is %.80q; use 1 to 64 letters, digits, dashes and underscores", name)
	case taken[name]:
		return fault(place+".name", "is %q, as is an earlier one; give each its own", name)
	}
	taken[name] = true
	return nil
}

func (c *Config) checkMCPServers() error {
	taken := map[string]bool{}
	for i, s := range c.MCPServers {
		place := item("mcp_servers", i)
		err := cmp.Or(checkToolName(place, s.Name, taken), checkVariables(place+".env", s.Env), checkHeaders(place+".headers", s.Headers))
		switch {
		case err != nil:
		case (s.Command == "") == (s.URL == ""):
			err = fault(place, "needs either a command or a url")
		case s.Command != "" && len(s.Headers) > 0, s.URL != "" && len(s.Args)+len(s.Env) > 0:
			err = fault(place, "mixes two kinds of server; args and env go with command, and headers with url")
		case s.URL != "":
			_, err = parseWebURL(place+".url", s.URL, "https://mcp.example.com/mcp")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *Config) checkCustomTools() error {
	taken := map[string]bool{}
	for i, t := range c.CustomTools {
		place := item("custom_tools", i)
		err := checkToolName(place, t.Name, taken)
		switch {
		case err != nil:
		case (t.Command == "") == (t.HTTP == nil):
			err = fault(place, "needs either a command or http")
		case t.HTTP != nil && !hasScheme(t.HTTP.URL, "http", "https"):
			err = fault(place+".http.url", "is not an http or https URL; write one such as https://api.example.com/search")
		case t.HTTP != nil:
			err = checkHeaders(place+".http.headers", t.HTTP.Headers)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
