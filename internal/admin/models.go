package admin

import (
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"toolgate/internal/chat"
	"toolgate/internal/event"
	"toolgate/internal/prices"
)

type priceList struct {
	Table prices.Status  `json:"table"`
	Data  []prices.Quote `json:"data"`
}

func (s server) listPrices(c echo.Context) error {
	if err := s.Prices.Refresh(c.Request().Context()); err != nil {
		return err
	}
	list := priceList{Table: s.Prices.Status(time.Now())}
	if name := param(c, "*"); name != "" {
		list.Data = s.Prices.Quotes(name)
	} else {
		list.Data = s.Prices.Named()
	}
	return c.JSON(http.StatusOK, list)
}

func (s server) setPrice(c echo.Context) error {
	fields := map[string]any{}
	if err := readJSON(c, &fields); err != nil {
		return err
	}
	if fields == nil {
		return chat.Invalid("", "the body is null; send an object with the model's prices")
	}
	for name, inURL := range map[string]string{"name": param(c, "*"), "upstream": c.QueryParam("upstream")} {
		if inBody, given := fields[name]; inURL != "" && given && inBody != inURL {
			return chat.Invalid(name, "%s differs between the URL and the body; leave it out of the body", name)
		} else if inURL != "" {
			fields[name] = inURL
		}
	}
	m, err := s.Prices.Set(c.Request().Context(), fields)
	if err != nil {
		return err
	}
	s.recordDone(c, "set_price", priceTarget(m.Name, m.Upstream), event.Scope{})
	return c.JSON(http.StatusOK, s.Prices.Quote(m.Name, m.Upstream))
}

func (s server) unsetPrice(c echo.Context) error {
	name, upstream := param(c, "*"), c.QueryParam("upstream")
	if err := s.Prices.Unset(c.Request().Context(), name, upstream); err != nil {
		return err
	}
	s.recordDone(c, "unset_price", priceTarget(name, upstream), event.Scope{})
	return c.NoContent(http.StatusNoContent)
}

func priceTarget(name, upstream string) string {
	if upstream == "" {
		return name
	}
	return name + " on " + upstream
}
