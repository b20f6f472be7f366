package proxy

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"toolgate/internal/chat"
	"toolgate/internal/front"
	"toolgate/internal/upstream"
)

// ownRoutes are never forwarded, however they are spelled: that would skip the meter.
var ownRoutes = []string{"chat/completions", "embeddings", "budget", "sessions"}

// forward serves every route that the proxy does not have itself.
func (s *Server) forward(x *front.Exchange) error {
	req := x.Request()
	route, ok := strings.CutPrefix(req.URL.Path, "/v1/")
	if !ok || !forwards(route, x.Key.Profile.ForwardRoutes, s.opts.Keys.Open()) {
		return s.notServed(x)
	}
	body, err := x.ReadBody()
	if err != nil {
		return err
	}
	model, err := forwardedModel(x, body)
	if err != nil {
		return err
	}

	response, err := x.Settings.Router.Forward(x.Ctx(), upstream.Passage{
		Caller: x.Caller().Upstream, Model: model, Method: req.Method, Route: route, Query: req.URL.RawQuery, Body: body,
	})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	maps.Copy(x.Header(), response.Header)
	x.Response().WriteHeader(response.Status)
	_, err = io.Copy(x, response.Body)
	return err
}

// notServed is the error for a request that is neither served nor forwarded.
func (s *Server) notServed(x *front.Exchange) error {
	req := x.Request()
	if methods := s.methodsOf(x); len(methods) > 0 && !slices.Contains(methods, req.Method) {
		allowed := strings.Join(methods, ", ")
		x.Header().Set("Allow", allowed)
		return &chat.Error{
			Status:  http.StatusMethodNotAllowed,
			Code:    "method_not_allowed",
			Message: fmt.Sprintf("%.100q takes %s, and not %.20s", req.URL.Path, allowed, req.Method),
		}
	}
	return &chat.Error{
		Status:  http.StatusNotFound,
		Code:    "unknown_route",
		Message: fmt.Sprintf("the proxy does not serve %.20s %.100q; the base URL ends in /v1, and forward_routes can pass further routes on, but unmetered: they count against no budget", req.Method, req.URL.Path),
	}
}

// methodsOf lists the methods that the proxy serves the request's path with.
func (s *Server) methodsOf(x *front.Exchange) (methods []string) {
	routes := x.Echo().Routes()
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete} {
		found := x.Echo().NewContext(nil, nil)
		x.Echo().Router().Find(method, echo.GetPath(x.Request()), found)
		if slices.ContainsFunc(routes, func(r *echo.Route) bool { return r.Method == method && r.Path == found.Path() }) {
			methods = append(methods, method)
		}
	}
	return methods
}

// orForwarded runs a front's handler, unless the key's profile names the route in
// forward_routes, or the handler finds that the request is not the proxy's.
func (s *Server) orForwarded(h front.Handler) front.Handler {
	forward := front.Pausable(s.forward)
	return func(x *front.Exchange) error {
		if listed := x.Key.Profile.ForwardRoutes; len(listed) > 0 && forwards(strings.TrimPrefix(x.Request().URL.Path, "/v1/"), listed, false) {
			return forward(x)
		}
		err := h(x)
		if !errors.Is(err, front.ErrPassOn) {
			return err
		}
		own, hasOwn := errors.AsType[*chat.Error](err)
		err = forward(x)
		if theirs, ok := errors.AsType[*chat.Error](err); ok && hasOwn && (theirs.Status == http.StatusNotFound || theirs.Status == http.StatusMethodNotAllowed) {
			return own
		}
		return err
	}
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
