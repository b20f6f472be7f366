package admin

import (
	"net/http"
	"slices"

	"github.com/labstack/echo/v4"

	"toolgate/internal/activity"
)

func (s server) listRefusals(c echo.Context) error {
	refusals, err := s.Activity.Refusals(c.Request().Context())
	if err != nil {
		return err
	}
	if key := c.QueryParam("key"); key != "" {
		refusals = slices.DeleteFunc(refusals, func(r activity.Refusal) bool { return r.Key != key })
	}
	return c.JSON(http.StatusOK, page[activity.Refusal]{Data: refusals})
}
