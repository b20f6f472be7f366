package proxy

import (
	"cmp"
	"net/http"
	"strings"

	"toolgate/internal/chat"
	"toolgate/internal/config"
	"toolgate/internal/front"
)

var errNoKey = &chat.Error{
	Status:  http.StatusUnauthorized,
	Code:    "invalid_api_key",
	Message: "the request has no API key; send it as Authorization: Bearer KEY",
}

// authenticate finds out whose request x is.
func (s *Server) authenticate(x *front.Exchange) (err error) {
	token := tokenOf(x.Request().Header)
	switch open := s.opts.Keys.OpenKey(); {
	case open != nil:
		err = enterOpen(x, open, token)
	case token == "":
		err = errNoKey
	default:
		x.Key, err = s.opts.Keys.Authenticate(token)
	}
	if err != nil {
		return err
	}
	x.Scope.Key, x.VendorFiles = x.Key.Name, x.Open || len(x.Key.Profile.ForwardRoutes) > 0 && forwards("files", x.Key.Profile.ForwardRoutes, false)
	return nil
}

// tokenOf reads a key from where OpenAI's clients put it, or Azure's, or Anthropic's.
func tokenOf(header http.Header) string {
	if scheme, token, _ := strings.Cut(header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return cmp.Or(header.Get("Api-Key"), header.Get("X-Api-Key"))
}

// enterOpen lets a local caller in without a key. Where callers pay with their
// own tokens, each token is a tenant of its own. Where the operator pays they are
// all one, or a made-up token would bring a fresh budget.
func enterOpen(x *front.Exchange, open *config.Key, token string) error {
	if err := checkLocal(x.Request(), x.Settings.PublicURL); err != nil {
		return err
	}
	x.Key, x.CallerToken, x.Open = open, token, true
	if token != "" && !x.Settings.Router.HasCredentials() {
		x.Key = open.Tenant(token)
	}
	return nil
}
