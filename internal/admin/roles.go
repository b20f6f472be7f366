package admin

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"maps"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"toolgate/internal/chat"
	"toolgate/internal/config"
)

const (
	roleAdmin   = "admin"
	roleViewer  = "viewer"
	roleBilling = "billing"
)

// An actor is who makes a request.
type actor struct {
	Name string `json:"name"`
	Role string `json:"role"`
}

const actorKey = "actor"

func actorOf(c echo.Context) actor {
	a, _ := c.Get(actorKey).(actor)
	return a
}

// getActor needs no store, so that the console can sign in during an outage.
func getActor(c echo.Context) error { return c.JSON(http.StatusOK, actorOf(c)) }

// authenticate admits a known token to the routes of its role.
func (s server) authenticate(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		a, known := s.identify(c.Request().Header.Get("Authorization"))
		if !known {
			c.Response().Header().Set("WWW-Authenticate", "Bearer")
			return errNoToken
		}
		if !a.may(c.Request().Method, c.Path()) {
			return &chat.Error{Status: http.StatusForbidden, Code: "role_not_allowed",
				Message: fmt.Sprintf("the token %q has the role %s, which may not do this; ask an admin", a.Name, a.Role)}
		}
		c.Set(actorKey, a)
		return next(c)
	}
}

func (s server) identify(authorization string) (actor, bool) {
	scheme, token, _ := strings.Cut(authorization, " ")
	if token == "" || !strings.EqualFold(scheme, "Bearer") {
		return actor{}, false
	}
	tokens := []config.AdminToken{{Name: config.MainAdmin, Token: s.Token, Role: roleAdmin}}
	got := sha256.Sum256([]byte(token))
	for _, t := range append(tokens, s.Tokens()...) {
		if want := sha256.Sum256([]byte(t.Token)); subtle.ConstantTimeCompare(got[:], want[:]) == 1 {
			return actor{t.Name, t.Role}, true
		}
	}
	return actor{}, false
}

// may keeps billing from any route that is not named here, so that a new one is closed to it.
func (a actor) may(method, route string) bool {
	reads := method == http.MethodGet
	if a.Role != roleBilling {
		return a.Role == roleAdmin || reads
	}
	switch route {
	case "/admin/whoami", "/admin/status", "/admin/refusals", "/admin/keys", "/admin/keys/:name", "/admin/keys/:name/users":
		return reads
	case "/admin/usage", "/admin/calls", "/admin/keys/:name/credits":
		return true
	}
	return strings.HasPrefix(route, "/admin/teams") || strings.HasPrefix(route, "/admin/models")
}

// readable returns those of a key's fields that a may read. Billing has no need of
// instructions and paths, and a file source's credential would let a viewer change things there.
func (a actor) readable(fields map[string]any) map[string]any {
	switch a.Role {
	case roleAdmin:
		return fields
	case roleViewer:
		fields = maps.Clone(fields)
		delete(fields, "file_sources")
		return fields
	}
	return nil
}
