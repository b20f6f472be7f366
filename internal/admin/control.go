package admin

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/labstack/echo/v4"

	"toolgate/internal/admin/adminclient"
	"toolgate/internal/chat"
	"toolgate/internal/control"
	"toolgate/internal/event"
)

func (s server) getStatus(c echo.Context) error {
	ctx := c.Request().Context()
	if err := s.Control.Refresh(ctx); err != nil {
		return err
	}
	pending, err := s.Control.Approvals(ctx)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, echo.Map{
		"actor":             actorOf(c),
		"api_url":           s.APIURL(),
		"version":           s.Version,
		"open":              s.Keys.Open(),
		"paused":            s.Control.Paused(),
		"approvals_pending": len(pending),
		"profiles":          slices.Sorted(maps.Keys(s.Keys.Profiles())),
	})
}

func (s server) getSandboxes(c echo.Context) error {
	info := s.Pool.Info()
	return c.JSON(http.StatusOK, adminclient.Sandboxes{
		Backend: info.Kind, Isolation: info.Isolation, LimitedBy: info.LimitedBy, Warnings: info.Warnings, Stats: s.Pool.Stats(),
	})
}

// readPauseTarget returns a key's name, or "" for everything.
func readPauseTarget(c echo.Context) (string, error) {
	var body struct {
		Key *string `json:"key"`
	}
	switch err := readJSON(c, &body); {
	case err != nil || body.Key == nil:
		return "", err
	case *body.Key == "" || len(*body.Key) > maxKeyName:
		return "", chat.Invalid("key", "key must be a key's name; leave it out to mean all work")
	}
	return *body.Key, nil
}

func (s server) pause(c echo.Context) error {
	name, err := readPauseTarget(c)
	if err == nil && name != "" {
		_, err = s.knownKey(c, name)
	}
	if err != nil {
		return err
	}
	if err := s.Control.Pause(c.Request().Context(), name); err != nil {
		return err
	}
	s.recordDone(c, "pause", cmp.Or(name, "*"), event.Scope{Key: name})
	return c.JSON(http.StatusOK, echo.Map{"paused": s.Control.Paused()})
}

func (s server) resume(c echo.Context) error {
	name, err := readPauseTarget(c)
	if err != nil {
		return err
	}
	if err := s.Control.Resume(c.Request().Context(), name); err != nil {
		return err
	}
	s.recordDone(c, "resume", cmp.Or(name, "*"), event.Scope{Key: name})
	return c.JSON(http.StatusOK, echo.Map{"paused": s.Control.Paused()})
}

func (s server) listApprovals(c echo.Context) error {
	pending, err := s.Control.Approvals(c.Request().Context())
	if err != nil {
		return err
	}
	return sendPage(c, pending, func(a control.Approval) string { return fmt.Sprintf("%020d%s", a.CreatedAt.UnixMicro(), a.ID) })
}

func (s server) decide(c echo.Context) error {
	var body struct {
		Decision string `json:"decision"`
	}
	if err := readJSON(c, &body); err != nil {
		return err
	}
	if body.Decision != "approve" && body.Decision != "deny" {
		return chat.Invalid("decision", `decision must be "approve" or "deny"`)
	}
	call, err := s.Control.Decide(c.Request().Context(), param(c, "id"), body.Decision == "approve")
	if err != nil {
		return err
	}
	s.recordDone(c, body.Decision, call.ID, event.Scope{Key: call.Key, User: call.User, Session: call.Session})
	return c.JSON(http.StatusOK, echo.Map{"id": call.ID, "decision": body.Decision, "delivered": s.Control.Delivered(c.Request().Context(), call.ID)})
}
