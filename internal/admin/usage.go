package admin

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"toolgate/budgets"
	"toolgate/internal/chat"
)

// plainFields come first in a table of usage, and are in its CSV even if empty.
var plainFields = []string{"day", "key", "model"}

const (
	fieldNames   = "day, key, model, user, team, upstream and label.NAME"
	maxSumFields = 24
)

func (s server) getUsage(c echo.Context) error {
	query, err := readQuery(c, "by", "sort", "format", "limit", "after")
	if err != nil {
		return err
	}
	by, err := readBy(c)
	if err != nil {
		return err
	}
	asCSV, err := wantsCSV(c)
	if err != nil {
		return err
	}
	sums, err := s.Ledger.SumBy(c.Request().Context(), query, by...)
	if err != nil {
		return err
	}
	cursor := func(sum budgets.Sum) string { return cursorOf(sum.Values...) }
	if order := c.QueryParam("sort"); order == "cost" {
		slices.SortStableFunc(sums, func(a, b budgets.Sum) int { return cmp.Compare(b.Cost, a.Cost) })
		cursor = func(sum budgets.Sum) string {
			return fmt.Sprintf("%020d%s", uint64(math.MaxInt64-sum.Cost), cursorOf(sum.Values...))
		}
	} else if order != "" {
		return chat.Invalid("sort", "sort must be cost, or be left out")
	}
	columns, err := s.withUserNames(c.Request().Context(), usageColumns(by, sums), query, by)
	if err != nil {
		return err
	}
	if asCSV {
		return writeCSV(c, "usage", columns, func(yield func(budgets.Sum, error) bool) {
			for _, sum := range sums {
				if !yield(sum, nil) {
					return
				}
			}
		})
	}
	p, err := paginate(c, sums, cursor)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, jsonPage(columns, p))
}

// usageColumns puts those that not every table has last, so that the others keep their places.
func usageColumns(by []string, sums []budgets.Sum) []column[budgets.Sum] {
	field := func(name string) column[budgets.Sum] {
		at := slices.Index(by, name)
		return column[budgets.Sum]{name, func(s budgets.Sum) any {
			if at < 0 {
				return ""
			}
			return s.Values[at]
		}}
	}
	columns := []column[budgets.Sum]{
		field("day"), field("key"), field("model"),
		{"calls", func(s budgets.Sum) any { return s.Calls }},
		{"input_tokens", func(s budgets.Sum) any { return s.Input }},
		{"cached_input_tokens", func(s budgets.Sum) any { return s.CachedInput }},
		{"output_tokens", func(s budgets.Sum) any { return s.Output }},
		{"cost_usd", func(s budgets.Sum) any { return dollars(s.Cost) }},
		{"estimated_usd", func(s budgets.Sum) any { return dollars(s.Estimated) }},
	}
	for _, name := range by {
		if !slices.Contains(plainFields, name) {
			columns = append(columns, field(name))
		}
	}
	if slices.ContainsFunc(sums, func(s budgets.Sum) bool { return s.Unpriced > 0 }) {
		columns = append(columns, column[budgets.Sum]{"unpriced_calls", func(s budgets.Sum) any { return s.Unpriced }})
	}
	return columns
}

// readBy returns the fields to sum by, each once, the plain ones first.
func readBy(c echo.Context) ([]string, error) {
	asked := strings.Split(cmp.Or(c.QueryParam("by"), "day,key,model"), ",")
	if len(asked) > maxSumFields || slices.ContainsFunc(asked, func(field string) bool { return !budgets.IsField(field) }) {
		return nil, chat.Invalid("by", "by must list up to %d of %s, as in by=team,model", maxSumFields, fieldNames)
	}
	var by []string
	for _, field := range slices.Concat(plainFields, asked) {
		if slices.Contains(asked, field) && !slices.Contains(by, field) {
			by = append(by, field)
		}
	}
	return by, nil
}

// readQuery reads the period and the filters. It refuses parameters other than
// those and the route's own, since a misspelt filter would show everyone's spend.
func readQuery(c echo.Context, own ...string) (query budgets.Query, err error) {
	params, err := url.ParseQuery(c.QueryString())
	if err != nil {
		return query, chat.Invalid("", "the parameters cannot be read (%v); escape their values", err)
	}
	query.Where = map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(params)) {
		switch values := params[name]; {
		case len(values) > 1:
			return query, chat.Invalid(name, "%.80q is given more than once; keep one", name)
		case name == "from" || name == "to" || slices.Contains(own, name):
		case !budgets.IsField(name):
			return query, chat.Invalid(name, "%.80q is not a parameter; this route takes from, to, %s, and the filters %s", name, strings.Join(own, ", "), fieldNames)
		case values[0] != "" || !slices.Contains(plainFields, name): // every call has those, so an empty one selects all
			query.Where[name] = values[0]
		}
	}
	query.From, query.To, err = readPeriod(c)
	return query, err
}

// readPeriod defaults to the 30 days that end today.
func readPeriod(c echo.Context) (from, to time.Time, err error) {
	if to, err = readDay(c, "to", time.Now().UTC()); err != nil {
		return from, to, err
	}
	if from, err = readDay(c, "from", to.AddDate(0, 0, -29)); err == nil && from.After(to) {
		err = chat.Invalid("from", "from is after to; swap them")
	}
	return from, to, err
}

func readDay(c echo.Context, name string, otherwise time.Time) (time.Time, error) {
	day, err := time.Parse(time.DateOnly, cmp.Or(c.QueryParam(name), otherwise.Format(time.DateOnly)))
	if err != nil {
		return day, chat.Invalid(name, "%s must be a day such as 2027-06-30", name)
	}
	return day, nil
}
