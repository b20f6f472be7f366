package admin

import (
	"errors"
	"net/http"

	"github.com/labstack/echo/v4"

	"toolgate/internal/event"
	"toolgate/internal/keys"
)

// urgently lets an operator's changes through when the stores are full.
func (s server) urgently(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if req := c.Request(); req.Method != http.MethodGet && s.Guard != nil {
			c.SetRequest(req.WithContext(s.Guard.Urgent(req.Context())))
		}
		return next(c)
	}
}

// purgeKey revokes a key and removes all that it keeps, except its spend and its
// lines in the audit trail. It also serves a key that has gone already, so a
// purge that broke off can be repeated.
func (s server) purgeKey(c echo.Context, name string) error {
	ctx := c.Request().Context()
	unknown := s.Keys.Revoke(ctx, name)
	if unknown != nil && !errors.Is(unknown, keys.ErrNotFound) {
		return unknown
	}
	// Stopping would save the sandboxes that are left. A run may begin a session until it is stopped.
	if err := errors.Join(s.Sessions.Purge(ctx, name), s.Control.Stop(ctx, name), s.Sessions.Purge(ctx, name)); err != nil {
		return err
	}
	switch blobs, err := s.Guard.Purge(ctx, name); {
	case err != nil:
		return err
	case blobs == 0 && unknown != nil:
		return unknown
	}
	s.recordDone(c, "purge_key", name, event.Scope{Key: name})
	return c.JSON(http.StatusOK, echo.Map{"name": name, "revoked": true, "purged": true})
}
