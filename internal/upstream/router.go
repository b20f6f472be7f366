// Package upstream calls the model servers.
//
// It owns routing, retries and fallbacks, and the dialects: where a server
// refuses something that the proxy added, the call is changed and made again,
// and the lesson is remembered. Callers see one well-behaved chat API.
package upstream

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/http"
	"slices"

	"toolgate/internal/config"
)

// Options are what a Router needs besides its upstreams. The zero value works.
type Options struct {
	Log       *slog.Logger
	Transport http.RoundTripper // in place of the router's own pool of connections
	// SeesImages gives what the settings say of a model's sight, or nil to find out.
	SeesImages func(upstream, model string) *bool
}

// A Router sends each call to the upstream that serves its model. It is safe for concurrent use.
type Router struct {
	endpoints []*endpoint
	transport http.RoundTripper
	memory    *memory
	signers   *signers
	sees      func(upstream, model string) *bool
	log       *slog.Logger
}

// New checks the upstreams' addresses and fallbacks. It makes no connection.
func New(upstreams []config.Upstream, options Options) (*Router, error) {
	r := &Router{transport: options.Transport, memory: newMemory(), signers: newSigners(),
		sees: options.SeesImages, log: cmp.Or(options.Log, slog.New(slog.DiscardHandler))}
	if r.transport == nil {
		r.transport = newTransport()
	}
	for _, settings := range upstreams {
		e, err := newEndpoint(settings, r.transport)
		if err != nil {
			return nil, fmt.Errorf("upstream %q: %w", settings.Name, err)
		}
		r.endpoints = append(r.endpoints, e)
	}
	for _, e := range r.endpoints {
		for _, fallback := range e.Fallbacks {
			to := r.named(fallback.Upstream)
			if to == nil {
				return nil, fmt.Errorf("upstream %q falls back to %q, which is not configured", e.Name, fallback.Upstream)
			}
			next := to.chain[0]
			if fallback.Model != "" {
				next = &target{endpoint: to, model: fallback.Model}
			}
			e.chain = append(e.chain, next)
		}
	}
	return r, nil
}

// Close lets go of idle connections. Calls in flight go on.
func (r *Router) Close() {
	if pool, ok := r.transport.(interface{ CloseIdleConnections() }); ok {
		pool.CloseIdleConnections()
	}
}

// HasCredentials reports whether any upstream is called on the operator's account.
func (r *Router) HasCredentials() bool {
	return slices.ContainsFunc(r.endpoints, func(e *endpoint) bool { return e.credential })
}

// Route names the first upstream whose models match.
func (r *Router) Route(model string) (name string, ok bool) {
	if e := r.route(model); e != nil {
		return e.Name, true
	}
	return "", false
}

func (r *Router) route(model string) *endpoint {
	for _, e := range r.endpoints {
		if slices.ContainsFunc(e.Models, func(pattern string) bool { return config.Match(pattern, model) }) {
			return e
		}
	}
	return nil
}

func (r *Router) named(name string) *endpoint {
	for _, e := range r.endpoints {
		if e.Name == name {
			return e
		}
	}
	return nil
}
