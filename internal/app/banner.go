package app

import (
	"fmt"
	"io"
	"net"
	"net/url"
	"path/filepath"
	"strings"

	"toolgate/internal/admin/adminclient"
	"toolgate/internal/config"
	"toolgate/internal/isolation"
	"toolgate/internal/packages"
)

// BaseURL is what a client on this machine gives its SDK.
func (a *App) BaseURL() string { return localURL(a.apiListener) + "/v1" }

// Sandbox says in one line which isolation is in force.
func (a *App) Sandbox() string { return isolation.Describe(a.pool.Info()) }

// PrintBanner tells a person what is running, and how to try it.
func (a *App) PrintBanner(w io.Writer) {
	cfg := a.config.Load()
	upstreams := make([]string, len(cfg.Upstreams))
	for i, u := range cfg.Upstreams {
		upstreams[i] = hostOf(u.BaseURL)
		if !strings.HasPrefix(upstreams[i], u.Name+":") && upstreams[i] != u.Name {
			upstreams[i] = u.Name + " at " + upstreams[i]
		}
	}
	access, header := "keys only", ` -H "Authorization: Bearer $KEY"`
	if a.keys.Open() {
		access, header = "open to this machine, since there are no keys", ""
	}
	token := "admin.token"
	if cfg.Admin.Token == "" {
		token = "the token in " + filepath.Join(cfg.DataDir, adminclient.TokenFile)
	}
	fmt.Fprintf(w, `Toolgate %s
  Base URL  %s (%s)
  Upstream  %s
  Store     %s
  Sandbox   %s
  Console   %s (sign in with %s)

  curl %s/chat/completions%s \
    -H 'Content-Type: application/json' \
    -d '{"model": "%s", "messages": [{"role": "user", "content": "Which Python version do you have?"}]}'

`, a.version, a.BaseURL(), access, strings.Join(upstreams, ", "), a.stores.Description, a.Sandbox(),
		localURL(a.adminListener), token, a.BaseURL(), header, sampleModel(cfg.Upstreams[0]))
	if advice := packages.Missing(a.pool.Programs()); advice != "" {
		fmt.Fprintf(w, "  Note: %s.\n\n", advice)
	}
}

// sampleModel is a model that the upstream is known to serve, or a placeholder.
func sampleModel(u config.Upstream) string {
	for _, model := range u.Models {
		if !strings.ContainsAny(model, `*?'"\`) {
			return model
		}
	}
	if hostOf(u.BaseURL) == "api.openai.com" {
		return "gpt-4o-mini"
	}
	return "MODEL"
}

func localURL(l net.Listener) string {
	addr := *l.Addr().(*net.TCPAddr)
	if addr.IP.IsUnspecified() {
		addr.IP = net.IPv4(127, 0, 0, 1)
	}
	return "http://" + addr.String()
}

// hostOf is the part of an address that holds no credential.
func hostOf(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return "an unreadable address"
	}
	return u.Host
}
