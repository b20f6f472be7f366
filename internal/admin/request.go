package admin

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"

	"toolgate/internal/chat"
)

const (
	maxBody         = 256 << 10
	defaultPageSize = 100
	maxPageSize     = 1000
	maxKeyName      = 64
	maxUserName     = 256
)

func readBody(c echo.Context) ([]byte, error) {
	body, err := io.ReadAll(io.LimitReader(c.Request().Body, maxBody+1))
	switch {
	case err != nil:
		return nil, chat.Invalid("", "the body could not be read: %v", err)
	case len(body) > maxBody:
		return nil, errTooLarge
	}
	return bytes.TrimPrefix(body, []byte("\ufeff")), nil
}

// readJSON refuses unknown fields, since a misspelt "key" would otherwise pause
// everything. An empty body is an empty object.
func readJSON(c echo.Context, into any) error {
	body, err := readBody(c)
	if err != nil || len(bytes.TrimSpace(body)) == 0 {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return chat.Invalid("", "the body is not the JSON object that this route takes: %v", err)
	}
	if decoder.More() {
		return chat.Invalid("", "the body holds more than one JSON value; send one object")
	}
	return nil
}

// param returns a part of the path. Echo leaves it escaped if the path's
// escaping is not the usual one.
func param(c echo.Context, name string) string {
	value := c.Param(name)
	if unescaped, err := url.PathUnescape(value); err == nil && c.Request().URL.RawPath != "" {
		return unescaped
	}
	return value
}

// A page is part of a list. Next, if set, is the "after" that gets the rest.
type page[T any] struct {
	Data []T    `json:"data"`
	Next string `json:"next,omitempty"`
}

func pageSize(c echo.Context) (int, error) {
	text := c.QueryParam("limit")
	if text == "" {
		return defaultPageSize, nil
	}
	size, err := strconv.Atoi(text)
	if err != nil || size < 1 || size > maxPageSize {
		return 0, chat.Invalid("limit", "limit must be a number from 1 to %d", maxPageSize)
	}
	return size, nil
}

// cursorOf returns a cursor that is never empty, is safe in a URL, and sorts as the list of values does.
func cursorOf(values ...string) string {
	var cursor []byte
	for _, value := range values {
		cursor = append(hex.AppendEncode(cursor, []byte(value)), '.')
	}
	return string(cursor)
}

// searched reports whether name has each word of ?search=, in any case.
func searched(c echo.Context, name string) bool {
	for word := range strings.FieldsSeq(strings.ToLower(c.QueryParam("search"))) {
		if !strings.Contains(strings.ToLower(name), word) {
			return false
		}
	}
	return true
}

// paginate cuts the requested page out of items, which are ordered by cursor.
func paginate[T any](c echo.Context, items []T, cursor func(T) string) (page[T], error) {
	size, err := pageSize(c)
	if err != nil {
		return page[T]{}, err
	}
	if after := c.QueryParam("after"); after != "" {
		items = slices.DeleteFunc(items, func(item T) bool { return cursor(item) <= after })
	}
	p := page[T]{Data: append([]T{}, items[:min(size, len(items))]...)}
	if len(items) > size {
		p.Next = cursor(items[size-1])
	}
	return p, nil
}

// sendPage answers with the page that paginate cuts.
func sendPage[T any](c echo.Context, items []T, cursor func(T) string) error {
	p, err := paginate(c, items, cursor)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, p)
}
