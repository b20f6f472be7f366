package proxy

import (
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"strings"
	"unicode"
	"unicode/utf8"

	"toolgate/internal/chat"
	"toolgate/internal/config"
)

// maxUserBytes bounds the name of an end user.
const maxUserBytes = 256

var errNoKey = &chat.Error{
	Status:  http.StatusUnauthorized,
	Code:    "invalid_api_key",
	Message: "the request has no API key; send it as Authorization: Bearer KEY",
}

// authenticate finds out whose request x is.
func (s *Server) authenticate(x *exchange) (err error) {
	token := tokenOf(x.Request().Header)
	switch open := s.opts.Keys.OpenKey(); {
	case open != nil:
		err = x.enterOpen(open, token)
	case token == "":
		err = errNoKey
	default:
		x.key, err = s.opts.Keys.Authenticate(token)
	}
	if err != nil {
		return err
	}
	x.scope.Key = x.key.Name
	return nil
}

// tokenOf reads a key from where OpenAI's clients put it, or Azure's.
func tokenOf(header http.Header) string {
	if scheme, token, _ := strings.Cut(header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return header.Get("Api-Key")
}

// enterOpen lets a local caller in without a key. Where callers pay with their
// own tokens, each token is a tenant of its own. Where the operator pays they are
// all one, or a made-up token would bring a fresh budget.
func (x *exchange) enterOpen(open *config.Key, token string) error {
	if err := checkLocal(x.Request(), x.settings.PublicURL); err != nil {
		return err
	}
	x.key, x.callerToken = open, token
	if token != "" && !x.settings.router.HasCredentials() {
		sum, tenant := sha256.Sum256([]byte(token)), *open
		tenant.Name = "caller-" + hex.EncodeToString(sum[:12])
		x.key = &tenant
	}
	return nil
}

// identifyUser sets the end user: the one that the body names, else a header's.
func (x *exchange) identifyUser(fromBody string) error {
	user := fromBody
	if user == "" {
		user = x.firstHeader(x.settings.Sessions.UserHeaders)
	}
	if len(user) > maxUserBytes || !utf8.ValidString(user) || strings.ContainsFunc(user, unicode.IsControl) {
		return chat.Invalid("user", "an end user's name is text of at most %d bytes, without control characters", maxUserBytes)
	}
	x.scope.User = user
	return nil
}
