package config

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	openAIURL = "https://api.openai.com/v1"
	ollamaURL = "http://127.0.0.1:11434/v1"
)

// Upstream is a model server.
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

// A Fallback serves an upstream's calls while that fails. A name alone stands for one without a Model.
type Fallback struct {
	Upstream string `koanf:"upstream"`
	Model    string `koanf:"model"` // empty for the request's own
}

// resolveUpstreams checks the configured upstreams, and lets the flag replace
// them, or the environment stand in for them.
func (c *Config) resolveUpstreams(flag string, env environment) error {
	if flag == "" && len(c.Upstreams) > 0 {
		return cmp.Or(c.resolveConfiguredUpstreams(), c.checkScopes())
	}
	place, address := "--upstream", flag
	if flag == "" {
		place, address = c.guessUpstream(env)
	}
	u := DefaultUpstream()
	for _, configured := range c.Upstreams {
		if trimBaseURL(configured.BaseURL) == trimBaseURL(address) {
			u, u.Fallbacks = configured, nil
			break
		}
	}
	u.BaseURL = address
	if err := c.resolveBaseURL(place, &u); err != nil {
		return err
	}
	// The key goes only where OpenAI's own clients would send it.
	if u.APIKey == "" && (u.BaseURL == openAIURL || u.BaseURL == trimBaseURL(env["OPENAI_BASE_URL"])) {
		u.APIKey = strings.TrimSpace(env["OPENAI_API_KEY"])
	}
	c.Upstreams = []Upstream{u}
	return nil
}

func (c *Config) guessUpstream(env environment) (place, address string) {
	if address := env["OPENAI_BASE_URL"]; address != "" {
		if u, err := url.Parse(address); err != nil || !c.servesAt(u) {
			return "OPENAI_BASE_URL", address
		}
	}
	if env["OPENAI_API_KEY"] != "" {
		return "the default upstream", openAIURL
	}
	return "the default upstream", ollamaURL
}

func (c *Config) resolveConfiguredUpstreams() error {
	var names []string
	for i := range c.Upstreams {
		u, place := &c.Upstreams[i], item("upstreams", i)
		given := u.Name
		if err := c.resolveBaseURL(place+".base_url", u); err != nil {
			return err
		}
		if slices.Contains(names, u.Name) {
			if given != "" {
				return fault(place, "is a second upstream named %q; give each its own name", u.Name)
			}
			u.Name += "-" + strconv.Itoa(i)
		}
		names = append(names, u.Name)
		u.APIKey = strings.TrimSpace(u.APIKey)
		if err := cmp.Or(checkName(place+".name", u.Name), checkHeaderValue(place+".api_key", u.APIKey), checkHeaders(place+".headers", u.Headers)); err != nil {
			return err
		}
	}
	for i, u := range c.Upstreams {
		for j, fallback := range u.Fallbacks {
			if name := fallback.Upstream; name == u.Name && fallback.Model == "" || !slices.Contains(names, name) {
				return fault(item(item("upstreams", i)+".fallbacks", j), "is %q; name another of the upstreams (%s)", name, strings.Join(names, ", "))
			}
		}
	}
	return nil
}

// resolveBaseURL tidies and checks u's address, and names u after it if need be.
func (c *Config) resolveBaseURL(place string, u *Upstream) error {
	u.BaseURL = trimBaseURL(u.BaseURL)
	address, err := parseWebURL(place, u.BaseURL, openAIURL)
	if err != nil {
		return err
	}
	if c.servesAt(address) {
		return fault(place, "is this proxy's own address (%s), so requests would go round for ever; name the model server, or change listen", address.Host)
	}
	if u.Name == "" {
		u.Name = nameOf(address)
	}
	return nil
}

// trimBaseURL also accepts the whole address of the chat route, which is what
// many vendors' pages offer for copying.
func trimBaseURL(address string) string {
	return strings.TrimSuffix(strings.TrimRight(strings.TrimSpace(address), "/"), "/chat/completions")
}

func nameOf(address *url.URL) string {
	switch host := address.Hostname(); {
	case host == "api.openai.com":
		return "openai"
	case address.Port() == "11434":
		return "ollama"
	case nameSyntax.MatchString(host):
		return host
	}
	return "upstream"
}
