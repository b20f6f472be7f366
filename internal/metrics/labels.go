package metrics

import (
	"strings"
	"sync"
	"unicode/utf8"

	"toolgate/internal/config"
	"toolgate/internal/event"
)

const (
	none  = "none"  // the label does not apply
	other = "other" // the name is not one of the closed set
)

// keyLabel gathers open mode's tenants, of which callers can make any number.
func keyLabel(key string) string {
	switch {
	case key == "":
		return none
	case config.IsTenant(key):
		return "open"
	}
	return key
}

func toolLabel(call event.Call) string {
	if !call.Known {
		return other
	}
	return call.Tool
}

// Some local servers answer to any name, so being served is not enough to bound the set.
const (
	maxModels    = 100
	maxModelName = 128
)

// servedModels are the names that an upstream has answered for.
type servedModels struct {
	mu    sync.Mutex
	names map[string]string // to a copy, so that no label keeps a request's body alive
}

// label returns the name, and learns it if it was served and there is room; or else other.
func (s *servedModels) label(name string, served bool) string {
	name = strings.TrimSuffix(strings.TrimSuffix(name, "+notools"), "+tools")
	if name == "" {
		return none
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if known, ok := s.names[name]; ok {
		return known
	}
	if !served || len(s.names) >= maxModels || len(name) > maxModelName || !utf8.ValidString(name) {
		return other
	}
	if s.names == nil {
		s.names = map[string]string{}
	}
	name = strings.Clone(name)
	s.names[name] = name
	return name
}
