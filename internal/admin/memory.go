package admin

import (
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/labstack/echo/v4"

	"toolgate/internal/chat"
	"toolgate/internal/event"
	"toolgate/internal/tools/memory"
)

const markdown = "text/markdown; charset=utf-8"

func notesScope(c echo.Context) (event.Scope, error) {
	scope := event.Scope{Key: param(c, "name"), User: c.QueryParam("user")}
	if len(scope.Key) > maxKeyName || len(scope.User) > maxUserName {
		return scope, chat.Invalid("user", "a key's name has at most %d bytes, and a user's %d", maxKeyName, maxUserName)
	}
	return scope, nil
}

func (s server) getNotes(c echo.Context) error {
	scope, err := notesScope(c)
	if err != nil {
		return err
	}
	if err := s.record(c, "read_memory", scope.Key, scope); err != nil {
		return err
	}
	notes, err := s.Notes.Read(c.Request().Context(), scope.Key, scope.User)
	if err != nil {
		return err
	}
	return sendNotes(c, notes)
}

func sendNotes(c echo.Context, notes string) error {
	c.Response().Header().Set("ETag", `"`+memory.Version(notes)+`"`)
	return c.Blob(http.StatusOK, markdown, []byte(notes))
}

// versionOf returns the version that a write is meant for, or "" for any.
func versionOf(c echo.Context) string {
	return strings.Trim(strings.TrimPrefix(c.Request().Header.Get("If-Match"), "W/"), `"*`)
}

func (s server) listNotes(c echo.Context) error {
	scope, err := notesScope(c)
	if err != nil {
		return err
	}
	users, err := s.Notes.Users(c.Request().Context(), scope.Key)
	if err != nil {
		return err
	}
	type owner struct {
		User string `json:"user,omitempty"`
	}
	owners := make([]owner, len(users))
	for i, user := range users {
		owners[i] = owner{user}
	}
	return sendPage(c, owners, func(o owner) string { return cursorOf(o.User) })
}

func (s server) deleteNotes(c echo.Context) error {
	scope, err := notesScope(c)
	if err != nil {
		return err
	}
	notes, err := s.Notes.Read(c.Request().Context(), scope.Key, scope.User)
	if err != nil {
		return err
	}
	if notes == "" {
		return &chat.Error{Status: http.StatusNotFound, Code: "notes_not_found", Message: "there are no notes of that key and user, so nothing was deleted; check both names"}
	}
	return s.writeNotes(c, scope, "")
}

func (s server) writeNotes(c echo.Context, scope event.Scope, notes string) error {
	if err := s.Notes.Edit(c.Request().Context(), scope.Key, scope.User, versionOf(c), notes); err != nil {
		return err
	}
	s.recordDone(c, "write_memory", scope.Key, scope)
	return sendNotes(c, notes)
}

func (s server) putNotes(c echo.Context) error {
	scope, err := notesScope(c)
	if err != nil {
		return err
	}
	notes, err := readBody(c)
	if err != nil {
		return err
	}
	if !utf8.Valid(notes) {
		return chat.Invalid("", "the notes must be Markdown in UTF-8")
	}
	// The notes of a revoked key can still be erased.
	if len(notes) > 0 {
		if _, err := s.knownKey(c, scope.Key); err != nil {
			return err
		}
	}
	return s.writeNotes(c, scope, string(notes))
}
