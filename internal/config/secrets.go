package config

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var secretName = regexp.MustCompile(`(?i)(secret|passw(or)?d|credential|authorization|cookie|apikey)|(^|[^a-z])(key|token|pass|auth|pat|dsn)($|[^a-z])`)

// LooksSecret reports whether a variable, header or parameter of this name
// probably holds a secret.
func LooksSecret(name string) bool { return secretName.MatchString(name) }

// Secrets returns the values that must stay out of prompts, results and logs:
// keys and tokens, passwords in URLs, and whatever a secret-looking name holds.
// What sandbox.env hands over on purpose is not among them.
func (c *Config) Secrets() []string {
	s := secretList(slices.Clone(c.secrets))
	s = append(s, c.Admin.Token, c.Alerts.Secret)
	for _, t := range c.Admin.Tokens {
		s = append(s, t.Token)
	}
	s.addURL(c.Alerts.URL)
	s.addURL(c.Redis)
	s.addURL(c.Blobs)
	s.addURL(c.Prices.URL)
	for _, u := range c.Upstreams {
		s = append(s, u.APIKey)
		s.addURL(u.BaseURL)
		s.addNamed(u.Headers)
	}
	for _, server := range c.MCPServers {
		s.addURL(server.URL)
		s.addNamed(server.Headers)
		s.addNamed(server.Env)
	}
	for _, tool := range c.CustomTools {
		if tool.HTTP != nil {
			s.addURL(tool.HTTP.URL)
			s.addNamed(tool.HTTP.Headers)
		}
	}
	for _, profile := range c.AllProfiles() {
		for _, source := range profile.FileSources {
			s = append(s, source.APIKey, source.Password)
			s.addURL(source.URL)
		}
	}
	slices.Sort(s)
	return slices.DeleteFunc(slices.Compact(s), func(secret string) bool { return secret == "" })
}

type secretList []string

func (s *secretList) addNamed(values map[string]string) {
	for name, value := range values {
		if !LooksSecret(name) {
			continue
		}
		if _, credentials, found := strings.Cut(value, " "); found && strings.HasSuffix(strings.ToLower(name), "authorization") {
			value = credentials // without the scheme, so that it is also found alone
		}
		*s = append(*s, value)
	}
}

func (s *secretList) addURL(address string) {
	u, err := url.Parse(address)
	if err != nil {
		return
	}
	password, _ := u.User.Password()
	*s = append(*s, password)
	for name, values := range u.Query() {
		if LooksSecret(name) {
			*s = append(*s, values...)
		}
	}
}
