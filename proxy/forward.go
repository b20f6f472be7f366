package proxy

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"

	"toolgate/internal/chat"
	"toolgate/internal/upstream"
)

// ownRoutes are never forwarded, however they are spelled: that would skip the meter.
var ownRoutes = []string{"chat/completions", "embeddings", "budget", "sessions"}

// forward serves every route that the proxy does not have itself.
func (s *Server) forward(ctx context.Context, x *exchange) error {
	req := x.Request()
	route, ok := strings.CutPrefix(req.URL.Path, "/v1/")
	if !ok || !forwards(route, x.key.Profile.ForwardRoutes, s.opts.Keys.Open()) {
		return &chat.Error{
			Status:  http.StatusNotFound,
			Code:    "unknown_route",
			Message: fmt.Sprintf("the proxy does not serve %s %.100q; the base URL ends in /v1, and forward_routes can pass further routes on", req.Method, req.URL.Path),
		}
	}
	body, err := s.readBody(x)
	if err != nil {
		return err
	}
	model, err := x.forwardedModel(body)
	if err != nil {
		return err
	}

	response, err := x.settings.router.Forward(ctx, upstream.Passage{
		Caller: x.caller(), Model: model, Method: req.Method, Route: route, Query: req.URL.RawQuery, Body: body,
	})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	maps.Copy(x.header(), response.Header)
	x.Response().WriteHeader(response.Status)
	_, err = io.Copy(writerFunc(x.writeNow), response.Body)
	return err
}

// forwards reports whether a route below /v1/ is one of listed, or lies below one.
func forwards(route string, listed []string, all bool) bool {
	under := func(prefix string) bool {
		prefix = strings.Trim(strings.TrimPrefix(strings.TrimPrefix(prefix, "/"), "v1/"), "/*")
		return prefix == "" || strings.HasPrefix(strings.ToLower(route)+"/", strings.ToLower(prefix)+"/")
	}
	plain := path.Clean("/"+route) == "/"+route && !strings.ContainsAny(route, `%;\?#`)
	return plain && !slices.ContainsFunc(ownRoutes, under) && (all || slices.ContainsFunc(listed, under))
}

// forwardedModel returns the model that a JSON body names, which the key must be allowed to use.
func (x *exchange) forwardedModel(body []byte) (string, error) {
	if !strings.HasPrefix(strings.TrimSpace(string(body[:min(len(body), 64)])), "{") {
		return "", nil
	}
	fields, err := chat.ParseObject(body)
	if err != nil {
		return "", err
	}
	model := fields.Get("model").Text()
	if model == "" {
		return "", nil
	}
	return model, x.checkModel(model)
}
