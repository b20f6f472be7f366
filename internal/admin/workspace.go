package admin

import (
	"net/http"
	"strconv"

	"github.com/labstack/echo/v4"

	"toolgate/internal/chat"
	"toolgate/internal/session"
)

// getDiff answers what a checkpoint changed, or with ?from=current what a rollback to it would.
func (s server) getDiff(c echo.Context, sess *session.Session) error {
	compare := sess.Diff
	if from := c.QueryParam("from"); from == "current" {
		compare = sess.Preview
	} else if from != "" {
		return chat.Invalid("from", "from must be current, or be left out")
	}
	if err := s.record(c, "read_diff", sess.UID, scopeOf(sess)); err != nil {
		return err
	}
	changes, omitted, err := compare(c.Request().Context(), param(c, "checkpoint"))
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, struct {
		Data    []session.Change `json:"data"`
		Omitted int              `json:"omitted,omitempty"`
	}{changes, omitted})
}

func (s server) listFiles(c echo.Context, sess *session.Session) error {
	if err := s.record(c, "read_file", sess.UID, scopeOf(sess)); err != nil {
		return err
	}
	files, err := sess.Files(c.Request().Context())
	if err != nil {
		return err
	}
	return sendPage(c, files, func(f session.File) string { return f.Path })
}

// getFile never says what a file is, so that no browser renders what a model wrote.
func (s server) getFile(c echo.Context, sess *session.Session) error {
	if err := s.record(c, "read_file", sess.UID, scopeOf(sess)); err != nil {
		return err
	}
	content, err := sess.OpenFileAt(c.Request().Context(), c.QueryParam("checkpoint"), c.QueryParam("path"))
	if err != nil {
		return err
	}
	defer content.Close()
	c.Response().Header().Set("Content-Disposition", "attachment")
	c.Response().Header().Set("Content-Length", strconv.FormatInt(content.Size, 10))
	return c.Stream(http.StatusOK, "application/octet-stream", content)
}
