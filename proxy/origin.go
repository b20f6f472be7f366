package proxy

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/labstack/echo/v4"

	"toolgate/internal/chat"
)

// checkLocal keeps web pages away from a proxy that has no keys. A page could
// otherwise post to it from the user's browser, or rebind its own name to it.
func checkLocal(req *http.Request, publicURL string) error {
	if !isOwnHost(req.Host, publicURL) {
		return foreign(fmt.Sprintf("for the host %.80q", req.Host))
	}
	origin, site := req.Header.Get("Origin"), req.Header.Get("Sec-Fetch-Site")
	if origin != "" && origin != "http://"+req.Host || site == "cross-site" || site == "same-site" {
		return foreign("from another web origin")
	}
	return nil
}

func isOwnHost(host, publicURL string) bool {
	name := (&url.URL{Host: host}).Hostname()
	if addr, err := netip.ParseAddr(name); err == nil && addr.IsLoopback() || strings.EqualFold(name, "localhost") {
		return true
	}
	public, err := url.Parse(publicURL)
	return err == nil && public.Host != "" && strings.EqualFold(public.Hostname(), name)
}

func foreign(what string) error {
	return &chat.Error{
		Status:  http.StatusForbidden,
		Code:    "origin_not_allowed",
		Message: "this proxy has no keys, so it refuses requests " + what + "; call it as localhost, or give it keys",
	}
}

// crossOrigin lets web pages call a proxy that has keys, as they can call
// OpenAI. That is safe because a key is never sent by the browser unasked.
func (s *Server) crossOrigin(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		req, header := c.Request(), c.Response().Header()
		if req.Header.Get("Origin") == "" || s.opts.Keys.Open() {
			return next(c)
		}
		header.Set(echo.HeaderAccessControlAllowOrigin, "*")
		header.Set(echo.HeaderAccessControlExposeHeaders, "*")
		if req.Method != http.MethodOptions {
			return next(c)
		}
		header.Set(echo.HeaderAccessControlAllowMethods, "*")
		header.Set(echo.HeaderAccessControlAllowHeaders, "Authorization, *")
		return c.NoContent(http.StatusNoContent)
	}
}
