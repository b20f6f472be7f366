package chat

import (
	"fmt"
	"slices"

	"toolgate/internal/rawjson"
)

// A Source is the request that a front has translated into a Request.
type Source struct {
	API API

	// Fields and Header go to an upstream of the same API only. Fields are all
	// top-level ones but the model, the tools and what became messages. Header
	// has canonical names, and only what the front finds safe to pass on.
	Fields rawjson.Object
	Header map[string][]string

	// These name what the translation could not carry. For an upstream of another
	// API, Hints are left out with a notice, and Needs make the call fail.
	Hints, Needs []string
}

// PassHeaders keeps the named fields of the client's header, in canonical form, for an upstream of its API.
func (s *Source) PassHeaders(header map[string][]string, names ...string) {
	s.Header = map[string][]string{}
	for _, name := range names {
		if values := header[name]; values != nil {
			s.Header[name] = values
		}
	}
}

// Hint notes something that only steers the answer.
func (s *Source) Hint(name string) { s.Hints = appendName(s.Hints, name) }

// Need notes something without which the request would mean something else.
func (s *Source) Need(name string) { s.Needs = appendName(s.Needs, name) }

// Unmet returns the refusal of a request that needs what the model's API lacks, or nil.
func (s *Source) Unmet(model string, api API) error {
	if api == s.API || len(s.Needs) == 0 {
		return nil
	}
	return api.Lacks(model, fmt.Sprintf("%.100s", s.Needs[0]))
}

func appendName(names []string, name string) []string {
	if len(names) == maxFields || slices.Contains(names, name) {
		return names
	}
	return append(names, name)
}
