package upstream

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"toolgate/internal/chat"
)

// A Passage is a request for a route other than chat, which goes upstream unchanged.
type Passage struct {
	Caller
	Model  string // chooses the upstream; if empty, the first one serves
	Method string
	Route  string // below the base URL and not escaped, such as "embeddings"
	Query  string
	Body   []byte

	// Repeatable allows retries and fallbacks after attempts that cost nothing.
	// It is for routes such as embeddings, that change nothing upstream.
	Repeatable bool
	// Before, if set, is told of each upstream that is about to be tried. Its error ends Forward unchanged.
	Before func(upstream string) error
}

// Forwarded is an upstream's successful response to a Passage.
type Forwarded struct {
	Upstream  string
	RequestID string
	Status    int
	Header    http.Header   // only what describes the body
	Body      io.ReadCloser // decompressed, and limited in time and size; must be closed
}

// Forward sends a request and returns the response unread. An upstream's
// refusal is a *chat.Error, as from Complete. Upstream is set even then.
func (r *Router) Forward(ctx context.Context, p Passage) (Forwarded, error) {
	primary := r.route(p.Model)
	if p.Model == "" && len(r.endpoints) > 0 {
		primary = r.endpoints[0]
	}
	if primary == nil {
		return Forwarded{}, chat.NoSuchModel(p.Model)
	}
	route := strings.TrimLeft(p.Route, "/")
	if slices.ContainsFunc(strings.Split(route, "/"), func(step string) bool { return step == ".." || step == "." }) {
		return Forwarded{}, chat.Invalid("", "A path may not hold . or .. as a step.")
	}
	p.Route, p.Query = (&url.URL{Path: route}).EscapedPath(), strings.ReplaceAll(p.Query, "#", "%23")

	var result Forwarded
	candidates := primary.chain[:1] // it holds the files or batches, failing or not
	if p.Repeatable {               // but never on another model, whose vectors would mean something else
		candidates = slices.DeleteFunc(slices.Clone(primary.candidates(nil, time.Now())), func(t *target) bool { return t.model != "" })
	}
	err := r.failOver(ctx, candidates, func(t *target) error {
		if p.Before != nil {
			if err := p.Before(t.Name); err != nil {
				return err
			}
		}
		result.Upstream = t.Name
		passage := p
		if t.endpoint != primary {
			passage.CallerToken = ""
		}
		return t.forward(ctx, passage, &result)
	})
	return result, err
}

func (e *endpoint) forward(ctx context.Context, p Passage, result *Forwarded) error {
	out := outgoing{Caller: p.Caller, method: p.Method, target: e.locate(p.Route, p.Model, p.Query), size: len(p.Body),
		contentType: cmp.Or(http.Header(p.Header).Get("Content-Type"), "application/json")}
	if len(p.Body) > 0 {
		out.render = func(dst []byte) []byte { return append(dst, p.Body...) }
	}
	for tries := newRetries(); ; {
		in, f := e.send(ctx, out)
		result.RequestID = in.requestID()
		if f == nil {
			result.Status, result.Header, result.Body = in.StatusCode, http.Header{}, in.Body
			copyAbsent(result.Header, in.Header, []string{"Content-Type", "Content-Length", "Content-Disposition"})
			return nil
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		f.final = !p.Repeatable || f.taken
		if err := tries.wait(ctx, f); err != nil {
			return err
		}
	}
}
