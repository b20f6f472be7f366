package admin

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"iter"
	"net/http"
	"regexp"
	"strings"

	"github.com/labstack/echo/v4"

	"toolgate/budgets"
	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
)

// A column is one field of the rows of a table, which go out as JSON or as CSV.
type column[Row any] struct {
	name  string
	value func(Row) any
}

// jsonRow leaves out empty text.
func jsonRow[Row any](columns []column[Row], row Row) json.RawMessage {
	var object rawjson.Object
	for _, c := range columns {
		if value := c.value(row); value != "" {
			encoded, _ := json.Marshal(value) // text, numbers and maps of text cannot fail
			object.Set(c.name, encoded)
		}
	}
	return json.RawMessage(object.Value())
}

func jsonPage[Row any](columns []column[Row], rows page[Row]) page[json.RawMessage] {
	p := page[json.RawMessage]{Data: make([]json.RawMessage, len(rows.Data)), Next: rows.Next}
	for i, row := range rows.Data {
		p.Data[i] = jsonRow(columns, row)
	}
	return p
}

func wantsCSV(c echo.Context) (bool, error) {
	switch c.QueryParam("format") {
	case "":
		return strings.Contains(c.Request().Header.Get("Accept"), "text/csv"), nil
	case "csv":
		return true, nil
	case "json":
		return false, nil
	}
	return false, chat.Invalid("format", "format must be json or csv")
}

// writeCSV streams the rows. A failure after the first bytes is left to renderError.
func writeCSV[Row any](c echo.Context, name string, columns []column[Row], rows iter.Seq2[Row, error]) error {
	c.Response().Before(func() {
		if header := c.Response().Header(); c.Response().Status == http.StatusOK {
			header.Set("Content-Type", "text/csv; charset=utf-8")
			header.Set("Content-Disposition", `attachment; filename="toolgate-`+name+`.csv"`)
		}
	})
	w, cells := csv.NewWriter(c.Response()), make([]string, len(columns))
	for i, column := range columns {
		cells[i] = inert(column.name)
	}
	_ = w.Write(cells) // a failure is kept for the next write
	for row, err := range rows {
		if err != nil {
			return err
		}
		for i, column := range columns {
			cells[i] = csvCell(column.value(row))
		}
		if err := w.Write(cells); err != nil {
			return err
		}
	}
	w.Flush()
	return w.Error()
}

func csvCell(value any) string {
	switch value := value.(type) {
	case string:
		return inert(value)
	case map[string]string:
		if len(value) == 0 {
			return ""
		}
		object, _ := json.Marshal(value)
		return inert(string(object))
	}
	return fmt.Sprint(value)
}

// formulaStart also looks behind separators, because a spreadsheet that expects
// semicolons or tabs begins a new cell there, whatever the quotes say.
var formulaStart = regexp.MustCompile(`(^|[;,\t\r\n])([ "]*[-=+@＝＋－＠])`)

// inert keeps a spreadsheet from running text, such as a model name that a
// client made up, as a formula.
func inert(text string) string {
	// Most text begins with a letter or a digit and has no separator, and a million rows feel the difference.
	if text == "" || '0' <= text[0] && text[0] <= 'z' && text[0] != '=' && text[0] != '@' && !strings.ContainsAny(text, ";,\t\r\n") {
		return text
	}
	return formulaStart.ReplaceAllString(text, "$1'$2")
}

// dollars is money that JSON and CSV show exactly, with no exponent.
type dollars budgets.Money

func (d dollars) String() string {
	return strings.TrimSuffix(strings.TrimRight(strings.Replace(budgets.Money(d).String(), "$", "", 1), "0"), ".")
}

func (d dollars) MarshalJSON() ([]byte, error) { return []byte(d.String()), nil }
