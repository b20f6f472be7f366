package config

import (
	"strings"
	"time"
)

// A FileSource is a chat app that names its users' files in messages, and keeps
// them to itself. The proxy signs in with APIKey, or with Email and Password.
type FileSource struct {
	Kind     string        `koanf:"kind" oneof:"open-webui"`
	URL      string        `koanf:"url"` // without a last slash
	APIKey   string        `koanf:"api_key"`
	Email    string        `koanf:"email"`
	Password string        `koanf:"password"`
	MaxSize  Size          `koanf:"max_size" range:"1..1GiB"`
	Timeout  time.Duration `koanf:"timeout" range:"1ms..1h"`
}

func (s *FileSource) setDefaults() { s.Kind, s.MaxSize, s.Timeout = "open-webui", 100*MiB, time.Minute }

// resolveFileSources returns them checked and tidied, in a list of their own.
func resolveFileSources(place string, sources []FileSource) (checked []FileSource, err error) {
	for i, s := range sources {
		if _, err := parseWebURL(join(item(place, i), "url"), s.URL, "http://open-webui:8080"); err != nil {
			return nil, err
		}
		if (s.APIKey != "") == (s.Email != "") || (s.Email != "") != (s.Password != "") {
			return nil, fault(item(place, i), "needs an admin's api_key, or else an admin's email and password")
		}
		if err := checkHeaderValue(join(item(place, i), "api_key"), s.APIKey); err != nil {
			return nil, err
		}
		s.URL = strings.TrimRight(s.URL, "/")
		checked = append(checked, s)
	}
	return checked, nil
}
