package admin

import (
	"errors"
	"net/http"

	"github.com/labstack/echo/v4"

	"toolgate/internal/admin/adminclient"
	"toolgate/internal/chat"
	"toolgate/internal/config"
	"toolgate/internal/control"
	"toolgate/internal/front"
	"toolgate/internal/keys"
	"toolgate/internal/prices"
	"toolgate/internal/tools/memory"
)

var (
	errNoToken = &chat.Error{Status: http.StatusUnauthorized, Code: "invalid_api_key",
		Message: "send the admin token as Authorization: Bearer TOKEN; it is admin.token, or else in the file " + adminclient.TokenFile + " in data_dir"}
	errCrossSite = &chat.Error{Status: http.StatusForbidden, Code: "origin_not_allowed",
		Message: "the admin API takes no requests from other sites' pages"}
	errTooLarge = &chat.Error{Status: http.StatusRequestEntityTooLarge, Code: "request_too_large",
		Message: "a body for the admin API has at most 256 KiB"}
)

func unrecorded(cause error) error {
	return &chat.Error{Status: http.StatusServiceUnavailable, Code: "store_unavailable", Cause: cause,
		Message: "this may only be read once that is in the audit trail, which cannot be written; check the space in data_dir"}
}

var knownErrors = []struct {
	err    error
	status int
	code   string
}{
	{keys.ErrNotFound, http.StatusNotFound, "key_not_found"},
	{keys.ErrExists, http.StatusConflict, "key_exists"},
	{keys.ErrReadOnly, http.StatusConflict, "key_read_only"},
	{keys.ErrNoTeam, http.StatusNotFound, "team_not_found"},
	{keys.ErrTeamExists, http.StatusConflict, "team_exists"},
	{keys.ErrTeamReadOnly, http.StatusConflict, "team_read_only"},
	{keys.ErrTeamInUse, http.StatusConflict, "team_in_use"},
	{prices.ErrNotSet, http.StatusNotFound, "price_not_found"},
	{control.ErrNotPending, http.StatusNotFound, "approval_not_found"},
	{memory.ErrChanged, http.StatusPreconditionFailed, "notes_changed"},
	{memory.ErrFull, http.StatusRequestEntityTooLarge, "request_too_large"},
}

// explain puts an error in OpenAI's envelope. The reader is the operator, so
// the message may tell all.
func explain(err error) *chat.Error {
	if e, ok := errors.AsType[*chat.Error](err); ok {
		return e
	}
	if e, ok := errors.AsType[*config.Error](err); ok {
		return chat.Invalid(e.Place, "%v", e)
	}
	if e, ok := errors.AsType[*echo.HTTPError](err); ok {
		return &chat.Error{Status: e.Code, Code: "unknown_route", Message: "the admin listener has no such route; docs/admin.md lists them"}
	}
	for _, known := range knownErrors {
		if errors.Is(err, known.err) {
			return &chat.Error{Status: known.status, Code: known.code, Message: err.Error()}
		}
	}
	e := *front.Explain(err)
	e.Message = err.Error()
	return &e
}

func (s server) renderError(err error, c echo.Context) {
	if c.Request().Context().Err() != nil {
		return
	}
	e := explain(err)
	if e.Status >= http.StatusInternalServerError {
		s.Log.Warn("an admin request failed", "route", c.Path(), "error", err)
	}
	if c.Response().Committed {
		panic(http.ErrAbortHandler) // or half an export would pass for a whole one
	}
	_ = c.JSONBlob(e.Status, e.AppendJSON(nil))
}
