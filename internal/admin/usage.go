package admin

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"toolgate/budgets"
	"toolgate/internal/chat"
)

// dollars is money that JSON and CSV show exactly, with no exponent.
type dollars budgets.Money

func (d dollars) String() string {
	const unit = dollars(budgets.Dollar)
	return strings.TrimSuffix(strings.TrimRight(fmt.Sprintf("%d.%09d", d/unit, d%unit), "0"), ".")
}

func (d dollars) MarshalJSON() ([]byte, error) { return []byte(d.String()), nil }

type usageRow struct {
	Day         string  `json:"day,omitempty"`
	Key         string  `json:"key,omitempty"`
	Model       string  `json:"model,omitempty"`
	Calls       int64   `json:"calls"`
	Input       int64   `json:"input_tokens"`
	CachedInput int64   `json:"cached_input_tokens"`
	Output      int64   `json:"output_tokens"`
	Cost        dollars `json:"cost_usd"`
	Estimated   dollars `json:"estimated_usd"`
}

// cursor relies on a space sorting before all that a day or a key may hold.
func (r usageRow) cursor() string { return r.Day + " " + r.Key + " " + r.Model }

func (s server) getUsage(c echo.Context) error {
	rows, err := s.usage(c)
	if err != nil {
		return err
	}
	switch format := c.QueryParam("format"); {
	case format == "csv", format == "" && strings.Contains(c.Request().Header.Get("Accept"), "text/csv"):
		return writeCSV(c.Response(), rows)
	case format != "" && format != "json":
		return chat.Invalid("format", "format must be json or csv")
	}
	p, err := paginate(c, rows, usageRow.cursor)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, p)
}

func (s server) usage(c echo.Context) ([]usageRow, error) {
	from, to, err := readPeriod(c)
	if err != nil {
		return nil, err
	}
	by := strings.Split(cmp.Or(c.QueryParam("by"), "day,key,model"), ",")
	if slices.ContainsFunc(by, func(field string) bool { return field != "day" && field != "key" && field != "model" }) {
		return nil, chat.Invalid("by", "by must list some of day, key and model, as in by=key,model")
	}
	spends, err := s.Ledger.Report(c.Request().Context(), from, to)
	if key := c.QueryParam("key"); key != "" {
		spends = slices.DeleteFunc(spends, func(spend budgets.Spend) bool { return spend.Key != key })
	}
	return sumBy(by, spends), err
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

func sumBy(by []string, spends []budgets.Spend) []usageRow {
	keep := func(field, value string) string {
		if slices.Contains(by, field) {
			return value
		}
		return ""
	}
	sums := map[usageRow]usageRow{}
	for _, spend := range spends {
		group := usageRow{Day: keep("day", spend.Day), Key: keep("key", spend.Key), Model: keep("model", spend.Model)}
		sum := cmp.Or(sums[group], group)
		sum.Calls += spend.Calls
		sum.Input += spend.Input
		sum.CachedInput += spend.CachedInput
		sum.Output += spend.Output
		sum.Cost += dollars(spend.Cost)
		sum.Estimated += dollars(spend.Estimated)
		sums[group] = sum
	}
	return slices.SortedFunc(maps.Values(sums), func(a, b usageRow) int { return cmp.Compare(a.cursor(), b.cursor()) })
}

func writeCSV(w http.ResponseWriter, rows []usageRow) error {
	w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	w.Header().Set("Content-Disposition", `attachment; filename="toolgate-usage.csv"`)
	count := func(n int64) string { return strconv.FormatInt(n, 10) }
	records := [][]string{{"day", "key", "model", "calls", "input_tokens", "cached_input_tokens", "output_tokens", "cost_usd", "estimated_usd"}}
	for _, r := range rows {
		records = append(records, []string{
			r.Day, inert(r.Key), inert(r.Model), count(r.Calls), count(r.Input), count(r.CachedInput), count(r.Output), r.Cost.String(), r.Estimated.String(),
		})
	}
	return csv.NewWriter(w).WriteAll(records)
}

// formulaStart also looks behind separators, because a spreadsheet that expects
// semicolons or tabs begins a new cell there, whatever the quotes say.
var formulaStart = regexp.MustCompile(`(^|[;,\t\r\n])([ "]*[-=+@＝＋－＠])`)

// inert keeps a spreadsheet from running text, such as a model name that a
// client made up, as a formula.
func inert(text string) string { return formulaStart.ReplaceAllString(text, "$1'$2") }
