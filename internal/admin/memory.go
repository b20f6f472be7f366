package admin

import (
	"net/http"
	"unicode/utf8"

	"github.com/labstack/echo/v4"

	"toolgate/internal/chat"
	"toolgate/internal/event"
)

const markdown = "text/markdown; charset=utf-8"

func notesScope(c echo.Context) (event.Scope, error) {
	scope := event.Scope{Key: param(c, "name"), User: c.QueryParam("user")}
	if len(scope.Key) > 64 || len(scope.User) > 256 {
		return scope, chat.Invalid("user", "a key's name has at most 64 bytes, and a user's 256")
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
	return c.Blob(http.StatusOK, markdown, []byte(notes))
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
	if err := s.Notes.Replace(c.Request().Context(), scope.Key, scope.User, string(notes)); err != nil {
		return err
	}
	s.recordDone(c, "write_memory", scope.Key, scope)
	return c.Blob(http.StatusOK, markdown, notes)
}
