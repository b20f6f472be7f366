// Package upstream calls the model servers.
//
// It owns routing, retries and fallbacks, and the dialects: where a server
// refuses something that the proxy added, the call is changed and made again,
// and the lesson is remembered. Callers see one well-behaved chat API.
package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"toolgate/internal/chat"
	"toolgate/internal/config"
)

// Options are what a Router needs besides its upstreams. The zero value works.
type Options struct {
	Log       *slog.Logger
	Transport http.RoundTripper // in place of the router's own pool of connections
}

// A Router sends each call to the upstream that serves its model. It is safe for concurrent use.
type Router struct {
	endpoints []*endpoint
	client    *http.Client
	memory    *memory
	log       *slog.Logger
}

// New checks the upstreams' addresses and fallbacks. It makes no connection.
func New(upstreams []config.Upstream, options Options) (*Router, error) {
	r := &Router{client: newClient(options.Transport), memory: newMemory(), log: cmp.Or(options.Log, slog.New(slog.DiscardHandler))}
	for _, settings := range upstreams {
		e, err := newEndpoint(settings, r.client)
		if err != nil {
			return nil, fmt.Errorf("upstream %q: %w", settings.Name, err)
		}
		r.endpoints = append(r.endpoints, e)
	}
	for _, e := range r.endpoints {
		for _, name := range e.Fallbacks {
			if r.named(name) == nil {
				return nil, fmt.Errorf("upstream %q falls back to %q, which is not configured", e.Name, name)
			}
			e.chain = append(e.chain, r.named(name))
		}
	}
	return r, nil
}

// Close lets go of idle connections. Calls in flight go on.
func (r *Router) Close() { r.client.CloseIdleConnections() }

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

func unknownModel(model string) *chat.Error {
	return &chat.Error{Status: http.StatusNotFound, Code: "model_not_found", Param: "model",
		Message: fmt.Sprintf("No upstream serves the model %.100q; GET /v1/models lists those that are served.", model)}
}

// candidates orders an upstream and its fallbacks: the pinned one first, and
// those that failed a moment ago last.
func (e *endpoint) candidates(pin string, now time.Time) []*endpoint {
	if len(e.chain) == 1 {
		return e.chain
	}
	var pinned, healthy, failing []*endpoint
	for _, c := range e.chain {
		switch {
		case c.Name == pin:
			pinned = append(pinned, c)
		case c.resting(now):
			failing = append(failing, c)
		default:
			healthy = append(healthy, c)
		}
	}
	return slices.Concat(pinned, healthy, failing)
}

// failOver calls try for each candidate until one answers, or fails in a way that another cannot mend.
func (r *Router) failOver(ctx context.Context, primary *endpoint, pin string, try func(*endpoint) error) error {
	var last *failure
	for _, e := range primary.candidates(pin, time.Now()) {
		if last != nil {
			r.log.WarnContext(ctx, "falling back", "from", last.endpoint.Name, "to", e.Name, "error", last)
		}
		err := try(e)
		f, failed := errors.AsType[*failure](err)
		if !failed {
			if err == nil {
				e.recover()
			}
			return err
		}
		if last = f; !f.upstreamsFault() {
			break
		}
		if !f.callersToken { // one caller's quota says nothing about another's
			e.rest(time.Now(), f.retryAfter)
		}
		if f.final {
			break
		}
	}
	return last.forClient()
}
