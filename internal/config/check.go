package config

import (
	"cmp"
	"maps"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// check finds the faults that no single value's tag can describe.
func (c *Config) check() error {
	c.PublicURL = strings.TrimRight(c.PublicURL, "/")
	c.Sandbox.PoolSize = min(c.Sandbox.PoolSize, c.Sandbox.Max)
	return cmp.Or(c.checkListeners(), c.checkAddresses(), c.checkSizes(), c.checkSandbox(), c.checkSessions(),
		c.Admin.checkTokens(), c.Alerts.check(), c.checkModels(), c.checkMCPServers(), c.checkCustomTools())
}

func (c *Config) checkListeners() error {
	host, port, err := splitListen("listen", c.Listen)
	if err != nil {
		return err
	}
	adminHost, adminPort, err := splitListen("admin.listen", c.Admin.Listen)
	switch {
	case err != nil:
		return err
	case c.Open() && !isLoopback(host):
		return fault("listen", "is %q, which other machines can reach, and there are no keys; add one under keys, or listen on 127.0.0.1:%s", c.Listen, port)
	case port == adminPort && port != "0" && (host == adminHost || isUnspecified(host) || isUnspecified(adminHost)):
		return fault("listen", "and admin.listen both use port %s; give each its own", port)
	case c.Admin.Token != "" && !secretSyntax.MatchString(c.Admin.Token):
		return fault("admin.token", "cannot be sent as a bearer token; use ASCII characters and no spaces")
	}
	return nil
}

func splitListen(place, address string) (host, port string, err error) {
	host, port, err = net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return "", "", fault(place, "is %q; write a host and a port, such as 127.0.0.1:8686", address)
	}
	return host, port, nil
}

// checkAddresses quotes none of them, since they may hold passwords.
func (c *Config) checkAddresses() error {
	if c.PublicURL != "" {
		if _, err := parseWebURL("public_url", c.PublicURL, "https://llm.example.com"); err != nil {
			return err
		}
	}
	if c.Redis != "" && !hasScheme(c.Redis, "redis", "rediss", "redis+cluster", "rediss+cluster", "redis+sentinel", "rediss+sentinel", "unix") {
		return fault("redis", "is not a Redis URL; write redis://host:6379/0, with rediss for TLS, and +cluster or +sentinel after either")
	}
	if c.Blobs != "" && !hasScheme(c.Blobs, "s3", "file") {
		return fault("blobs", "is not the URL of a store; write s3://bucket?endpoint=URL or file:///folder")
	}
	return nil
}

// hasScheme leaves the rest to the back end, whose URLs may list several hosts.
func hasScheme(address string, schemes ...string) bool {
	scheme, _, found := strings.Cut(address, "://")
	return found && slices.Contains(schemes, scheme)
}

func parseWebURL(place, address, example string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, fault(place, "is not an http or https URL; write one such as %s", example)
	}
	return u, nil
}

func (c *Config) checkSizes() error {
	switch {
	case c.MaxBytesInFlight < c.MaxRequestSize:
		return fault("max_bytes_in_flight", "is %s, less than one request of max_request_size; use at least %s", c.MaxBytesInFlight, c.MaxRequestSize)
	case c.Sandbox.MemoryReserve > c.Sandbox.Memory:
		return fault("sandbox.memory_reserve", "is %s, more than sandbox.memory; use at most %s", c.Sandbox.MemoryReserve, c.Sandbox.Memory)
	}
	return nil
}

var moduleName = regexp.MustCompile(`^\w+(\.\w+)*$`)

func (c *Config) checkSandbox() error {
	switch {
	case c.Sandbox.Image == "":
		return fault("sandbox.image", "is empty; name an image such as python:3.13-slim")
	case c.Sandbox.Network == "":
		return fault("sandbox.network", "is empty; write none, or the name of a Docker network")
	}
	for i, name := range c.Sandbox.Preload {
		if !moduleName.MatchString(name) {
			return fault(item("sandbox.preload", i), "is %q; write a module as import takes it, such as matplotlib.pyplot", name)
		}
	}
	return checkVariables("sandbox.env", c.Sandbox.Env)
}

func (c *Config) checkSessions() error {
	for place, names := range map[string][]string{
		"sessions.name_headers": c.Sessions.NameHeaders, "sessions.branch_headers": c.Sessions.BranchHeaders,
		"sessions.user_headers": c.Sessions.UserHeaders, "sessions.user_name_headers": c.Sessions.UserNameHeaders,
	} {
		for i, name := range names {
			if !httpguts.ValidHeaderFieldName(name) {
				return fault(item(place, i), "is %q; write the name of a header, such as X-Chat-Id", name)
			}
		}
	}
	return nil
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

// nameSyntax keeps names safe in URLs, labels, file names and spreadsheets.
var nameSyntax = regexp.MustCompile(`^[A-Za-z0-9_][\w.@-]{0,63}$`)

func checkName(place, name string) error {
	if !nameSyntax.MatchString(name) {
		return fault(place, "is %.80q; use 1 to 64 letters, digits and _ . @ -, beginning with a letter or digit", name)
	}
	return nil
}

func checkHeaders(place string, headers map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		if !httpguts.ValidHeaderFieldName(name) {
			return fault(place, "has %q, which is not the name of a header; remove its spaces and colons", name)
		}
		if err := checkHeaderValue(join(place, name), headers[name]); err != nil {
			return err
		}
	}
	return nil
}

func checkHeaderValue(place, value string) error {
	if !httpguts.ValidHeaderFieldValue(value) {
		return fault(place, "cannot be sent in a header; remove its line breaks and control characters")
	}
	return nil
}

func checkVariables(place string, variables map[string]string) error {
	for name, value := range variables {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.Contains(value, "\x00") {
			return fault(place, "has an entry that cannot be a variable; write each as NAME: value")
		}
	}
	return nil
}
