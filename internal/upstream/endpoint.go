package upstream

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"toolgate/internal/config"
	"toolgate/internal/upstream/codec"
)

// An endpoint is one configured upstream.
type endpoint struct {
	config.Upstream
	chain []*target // itself, then its fallbacks

	transport   http.RoundTripper
	server      codec.Server
	origin      string      // the base URL's scheme, user and host
	header      http.Header // of every request
	path        string      // of the base URL, escaped, with no last slash
	query       string
	deployments bool // the model is named in the path
	credential  bool
	secrets     []string

	ollama       atomic.Bool
	llama        atomic.Bool  // it has shown signs of being llama.cpp
	noCountUntil atomic.Int64 // Unix nanoseconds
}

func newEndpoint(settings config.Upstream, transport http.RoundTripper) (*endpoint, error) {
	base, err := url.Parse(settings.BaseURL)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, errors.New("base_url must be an address such as https://api.openai.com/v1")
	}
	e := &endpoint{Upstream: settings, transport: transport, server: codec.Server{Host: strings.ToLower(base.Hostname())}, path: strings.TrimRight(base.EscapedPath(), "/")}
	e.Timeout = cmp.Or(e.Timeout, config.DefaultUpstream().Timeout)
	e.chain = []*target{{endpoint: e}}
	e.ollama.Store(base.Port() == "11434" || e.Name == "ollama")
	e.address(base)

	e.secrets = (&config.Config{Upstreams: []config.Upstream{settings}}).Secrets()
	slices.SortFunc(e.secrets, func(a, b string) int { return len(b) - len(a) })
	e.credential = e.APIKey != "" || base.User != nil

	e.header = http.Header{"User-Agent": {"toolgate"}, "Accept": {"application/json"}}
	for name, value := range e.Headers {
		e.header.Set(name, value)
		e.credential = e.credential || slices.Contains([]string{"authorization", "api-key", "x-api-key"}, strings.ToLower(name))
	}
	e.origin = (&url.URL{Scheme: base.Scheme, User: base.User, Host: base.Host}).String()
	return e, nil
}

// address works out Azure's addressing. With an API version, models are
// deployments below /openai; without one, /openai/v1 is OpenAI's own scheme.
func (e *endpoint) address(base *url.URL) {
	query := base.Query()
	if e.APIVersion != "" {
		query.Set("api-version", e.APIVersion)
	}
	e.query = query.Encode()
	versioned := query.Has("api-version")
	e.server.Azure = versioned || slices.ContainsFunc([]string{".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com"},
		func(suffix string) bool { return strings.HasSuffix(base.Hostname(), suffix) })
	if e.server.Azure && (e.path == "" || strings.HasSuffix(e.path, "/openai")) {
		e.path, e.deployments = strings.TrimSuffix(e.path, "/openai")+"/openai", versioned
		if !versioned {
			e.path += "/v1"
		}
	}
}

func (e *endpoint) keyHeader(protocol *codec.Protocol, key string) (name, value string) {
	if e.server.Azure {
		return "Api-Key", key
	}
	return protocol.KeyHeader, protocol.KeyPrefix + key
}

// locate returns the path and query of a route such as "chat/completions".
func (e *endpoint) locate(route, model, query string) string {
	path := e.path
	switch {
	case e.server.Azure && (strings.HasPrefix(route, "responses") || route == "models"):
		path, _, _ = strings.Cut(path, "/deployments/")
	case e.deployments && model != "":
		path += "/deployments/" + url.PathEscape(model)
		if strings.Trim(model, ".") == "" {
			path = e.path + "/deployments/_" // dots alone would climb out of the path
		}
	}
	return strings.TrimSuffix(path+"/"+route+"?"+strings.Trim(e.query+"&"+query, "&"), "?")
}

// root is the path of a local server's own routes, beside /v1.
func (e *endpoint) root() string { return strings.TrimSuffix(e.path, "/v1") }

// scrub hides the upstream's credentials in text that it sent. A very short key
// is a placeholder, and hiding it would only garble the text.
func (e *endpoint) scrub(text string) string {
	for _, secret := range e.secrets {
		if len(secret) >= 6 {
			text = strings.ReplaceAll(text, secret, "[redacted]")
		}
	}
	return text
}
