package admin

import (
	"errors"
	"iter"
	"net/http"
	"strconv"

	"github.com/labstack/echo/v4"

	"toolgate/budgets"
	"toolgate/internal/chat"
)

var callColumns = []column[budgets.Row]{
	{"time", func(r budgets.Row) any { return r.Time.Format("2006-01-02T15:04:05.000000Z") }},
	{"id", func(r budgets.Row) any { return r.ID }},
	{"request", func(r budgets.Row) any { return r.Request }},
	{"key", func(r budgets.Row) any { return r.Key }},
	{"team", func(r budgets.Row) any { return r.Team }},
	{"user", func(r budgets.Row) any { return r.User }},
	{"upstream", func(r budgets.Row) any { return r.Upstream }},
	{"model", func(r budgets.Row) any { return r.Model }},
	{"input_tokens", func(r budgets.Row) any { return r.Input }},
	{"cached_input_tokens", func(r budgets.Row) any { return r.CachedInput }},
	{"cache_write_tokens", func(r budgets.Row) any { return r.CacheWrite }},
	{"output_tokens", func(r budgets.Row) any { return r.Output }},
	{"reasoning_tokens", func(r budgets.Row) any { return r.Reasoning }},
	{"cost_usd", func(r budgets.Row) any { return dollars(r.Cost) }},
	{"estimated", func(r budgets.Row) any { return r.Estimated }},
	{"lapsed", func(r budgets.Row) any { return r.Lapsed }},
	{"unpriced", func(r budgets.Row) any { return r.Unpriced }},
	{"labels", func(r budgets.Row) any {
		if r.Labels == nil {
			return ""
		}
		return r.Labels
	}},
}

func (s server) listCalls(c echo.Context) error {
	rows, err := s.calls(c)
	if err != nil {
		return err
	}
	asCSV, err := wantsCSV(c)
	if err != nil {
		return err
	}
	columns := s.callColumnsWithNames(c.Request().Context())
	if asCSV {
		return writeCSV(c, "calls", columns, rows)
	}
	size, err := pageSize(c)
	if err != nil {
		return err
	}
	var p page[budgets.Row]
	for row, err := range rows {
		if err != nil {
			return err
		}
		if len(p.Data) == size {
			p.Next = p.Data[size-1].Cursor()
			break
		}
		p.Data = append(p.Data, row)
	}
	return c.JSON(http.StatusOK, jsonPage(columns, p))
}

// calls returns the rows that the request's parameters select.
func (s server) calls(c echo.Context) (iter.Seq2[budgets.Row, error], error) {
	query, err := readQuery(c, "request", "estimated", "format", "limit", "after")
	if err != nil {
		return nil, err
	}
	request, estimated := c.QueryParam("request"), c.QueryParam("estimated")
	if estimated != "" && estimated != "true" && estimated != "false" {
		return nil, chat.Invalid("estimated", "estimated must be true or false")
	}
	return func(yield func(budgets.Row, error) bool) {
		for row, err := range s.Ledger.Rows(c.Request().Context(), query, c.QueryParam("after")) {
			if errors.Is(err, budgets.ErrBadCursor) {
				err = chat.Invalid("after", "after must be the next of an earlier page")
			}
			wanted := (request == "" || request == row.Request) && (estimated == "" || estimated == strconv.FormatBool(row.Estimated))
			if (wanted || err != nil) && !yield(row, err) {
				return
			}
		}
	}, nil
}
