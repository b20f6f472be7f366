package config

import (
	"cmp"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// check finds the faults that no single value's tag can describe.
func (c *Config) check() error {
	if c.MaxBytesInFlight < c.MaxRequestSize {
		return fault("max_bytes_in_flight", "is %s, less than one request of max_request_size; use at least %s", c.MaxBytesInFlight, c.MaxRequestSize)
	}
	return cmp.Or(c.checkListeners(), c.checkAddresses(), c.Sandbox.check(), c.Sessions.check(),
		c.Admin.check(), c.Alerts.check(), c.checkModels(), c.checkMCPServers(), c.checkCustomTools())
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

func (s Sessions) check() error {
	check := func(place string, names []string) error {
		for i, name := range names {
			if !httpguts.ValidHeaderFieldName(name) {
				return fault(item(place, i), "is %q; write the name of a header, such as X-Chat-Id", name)
			}
		}
		return nil
	}
	return cmp.Or(check("sessions.name_headers", s.NameHeaders), check("sessions.branch_headers", s.BranchHeaders),
		check("sessions.user_headers", s.UserHeaders), check("sessions.user_name_headers", s.UserNameHeaders))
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
