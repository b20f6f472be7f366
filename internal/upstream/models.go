package upstream

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
)

const (
	maxListSize = 16 << 20
	listTimeout = 10 * time.Second
)

// Models merges the upstreams' lists. Each model appears once, under the
// upstream that serves it; names that the config spells out in full appear even
// if their upstream lists none. It fails only if that leaves nothing.
func (r *Router) Models(ctx context.Context, callerToken string) ([]json.RawMessage, error) {
	reachable := r.endpoints
	if i := slices.IndexFunc(reachable, func(e *endpoint) bool { return slices.Contains(e.Models, "*") }); i >= 0 {
		reachable = reachable[:i+1]
	}
	merged, seen := []json.RawMessage{}, map[string]bool{}
	var firstErr error
	for i, l := range listAll(ctx, reachable, callerToken) {
		e := reachable[i]
		if l.err != nil {
			r.log.WarnContext(ctx, "an upstream's models are missing from the list", "upstream", e.Name, "error", l.err)
			firstErr = cmp.Or(firstErr, l.err)
		}
		for _, name := range e.Models {
			if !strings.Contains(name, "*") {
				l.models = append(l.models, rawjson.Build("id", name))
			}
		}
		for _, model := range l.models {
			if id := model.Get("id").Text(); id != "" && !seen[id] && r.route(id) == e {
				seen[id], merged = true, append(merged, e.describe(model))
			}
		}
	}
	if len(merged) == 0 && firstErr != nil {
		return nil, firstErr
	}
	return merged, nil
}

// describe adds the fields that typed clients require.
func (e *endpoint) describe(model rawjson.Value) json.RawMessage {
	fields := model.Object()
	fields.Set("object", rawjson.Quote("model"))
	created, _ := time.Parse(time.RFC3339, fields.Get("created_at").Text())
	fields.Set("created", fields.Get("created").Or(rawjson.Int(max(created.Unix(), 0))))
	fields.Set("owned_by", fields.Get("owned_by").Or(rawjson.Quote(e.Name)))
	return json.RawMessage(fields.Value())
}

// Health is what a probe found at one upstream.
type Health struct {
	Upstream string
	Models   int   // how many it lists
	Err      error // a *chat.Error that names the cure, or nil

	// Toolless are models that it says have no tool calling.
	Toolless []string
	Native   bool // the settings forbid tools by text
}

// Probe asks every upstream for its models, which costs nothing and checks address and key.
func (r *Router) Probe(ctx context.Context) []Health {
	var report []Health
	for i, l := range listAll(ctx, r.endpoints, "") {
		e := r.endpoints[i]
		report = append(report, Health{Upstream: e.Name, Models: len(l.models), Err: l.err, Toolless: e.toolless(ctx, l.models), Native: e.ToolCalls == "native"})
	}
	return report
}

// maxProbed bounds the models that a probe asks about, one request each.
const maxProbed = 32

// toolless asks the servers that tell without a call to the model: Ollama, and llama.cpp.
func (e *endpoint) toolless(ctx context.Context, models []rawjson.Value) (names []string) {
	for _, model := range models[:min(len(models), maxProbed)] {
		id, lacks := model.Get("id").Text(), false
		switch status := model.Get("status", "value").Text(); {
		case e.ollama.Load():
			capabilities := e.showOllama(ctx, id).Get("capabilities")
			lacks = bytes.Contains(capabilities, []byte(`"completion"`)) && !bytes.Contains(capabilities, []byte(`"tools"`))
		case status != "" && status != "loaded": // asking llama.cpp would load it
		case e.llama.Load() || len(models) == 1:
			lacks, _ = e.askProps(ctx, id)
		}
		if lacks {
			names = append(names, id)
		}
	}
	return names
}

type listing struct {
	models []rawjson.Value
	err    error
}

func listAll(ctx context.Context, endpoints []*endpoint, callerToken string) []listing {
	ctx, cancel := context.WithTimeoutCause(ctx, listTimeout, errTimeout)
	defer cancel()
	listings := make([]listing, len(endpoints))
	var group sync.WaitGroup
	for i, e := range endpoints {
		group.Go(func() {
			caller := Caller{CallerToken: callerToken}
			if len(e.Models) == 0 {
				caller.CallerToken = "" // it is only a fallback
			}
			listings[i] = e.list(ctx, caller)
		})
	}
	group.Wait()
	return listings
}

// list reads every page of an upstream's models.
func (e *endpoint) list(ctx context.Context, caller Caller) (l listing) {
	for query, size := "", 0; size < maxListSize; {
		page, err := e.fetch(ctx, outgoing{Caller: caller, method: http.MethodGet, target: e.locate("models", "", query)})
		models := slices.Collect(page.Get("data").Or(page).Items())
		if page.Get("data").First().Get("owned_by").Text() == "llamacpp" {
			e.llama.Store(true)
		}
		l.models, l.err = append(l.models, models...), err
		if !page.Get("has_more").True() || len(models) == 0 {
			break
		}
		next := "after_id=" + url.QueryEscape(page.Get("last_id").Or(models[len(models)-1].Get("id")).Text())
		if next == query {
			break
		}
		query, size = next, size+len(page)
	}
	return l
}

// fetch makes one request whose answer is a small JSON document.
func (e *endpoint) fetch(ctx context.Context, out outgoing) (rawjson.Value, error) {
	in, f := e.send(ctx, out)
	if f != nil {
		return nil, f.forClient()
	}
	defer in.Body.Close()
	body, err := io.ReadAll(io.LimitReader(in.Body, maxListSize))
	if err != nil {
		return nil, in.broken(err).forClient()
	}
	document, err := rawjson.Parse(body)
	if err != nil {
		return nil, in.broken(fmt.Errorf("%w: it is not JSON; check that base_url ends in the API's root, such as /v1", chat.ErrMalformed)).forClient()
	}
	return document, nil
}
