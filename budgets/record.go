package budgets

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"toolgate/internal/rawjson"
)

// encode returns the JSON of strings and integers, which cannot fail.
func encode(value any) string {
	var record strings.Builder
	encoder := json.NewEncoder(&record)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return strings.TrimSuffix(record.String(), "\n")
}

// decode reads a stored record, of whose fields format is one. what names it in an error.
func decode(what string, data []byte, into any, format *int) error {
	switch err := json.Unmarshal(data, into); {
	case *format > formatVersion:
		return newerFormat(*format)
	case err != nil:
		return fmt.Errorf("%s is damaged: %w", what, err)
	}
	return nil
}

// Every call stores a lease and a row, so those two are written without reflection.
// A lease is seldom read, and then by its fields' tags.

func (l *lease) encode() {
	l.Format = formatVersion
	r := append(make(record, 0, 512), '{').number("v", formatVersion).text("id", l.ID).text("day", l.Day).text("model", l.Model).
		number("in", l.Input).number("out", l.Output).number("cost", int64(l.Cost)).attribution(l.attribution).flag("slot", l.Unreported)
	r = append(r.name("claims"), '[')
	for _, c := range l.Postings {
		r = append(rawjson.AppendComma(r), '{')
		r = append(r.text("c", c.Counter).text("u", string(c.Unit)).number("n", c.Amount), '}')
	}
	l.record = string(append(r, "]}"...))
}

func (w *row) encode() {
	r := append(make(record, 0, 512), '{').number("v", int64(w.Format)).text("id", w.ID).number("state", int64(w.State)).attribution(w.attribution).
		text("key", w.Key).text("model", w.Model).number("in", w.Input).number("cached", w.CachedInput).number("written", w.CacheWrite).
		number("out", w.Output).number("reasoning", w.Reasoning).number("cost", int64(w.Cost)).flag("estimated", w.Estimated).flag("void", w.Void)
	w.record = string(append(r, '}'))
}

// decodeRow is as quick, because every row is read on its way to the archive.
func decodeRow(stored string) (*row, error) {
	w, s := &row{record: stored}, rawjson.NewScanner([]byte(stored))
	_, err := s.Object(func(name []byte) error {
		value, err := s.Skip()
		return cmp.Or(err, w.set(name, value))
	})
	if w.Format > formatVersion {
		return nil, newerFormat(w.Format)
	}
	if err := cmp.Or(err, s.End()); err != nil {
		return nil, fmt.Errorf("the row of a call is damaged: %w", err)
	}
	return w, nil
}

func (w *row) set(name []byte, value rawjson.Value) (err error) {
	number := func() (n int64) {
		n, err = strconv.ParseInt(string(value), 10, 64)
		return n
	}
	switch string(name) {
	case "v":
		w.Format = int(number())
	case "id":
		w.ID = value.Text()
	case "state":
		w.State = state(number())
	case "tags":
		w.Tags = tags(value.Text())
	case "at":
		w.At = number()
	case "req":
		w.Request = value.Text()
	case "key":
		w.Key = value.Text()
	case "model":
		w.Model = value.Text()
	case "in":
		w.Input = number()
	case "cached":
		w.CachedInput = number()
	case "written":
		w.CacheWrite = number()
	case "out":
		w.Output = number()
	case "reasoning":
		w.Reasoning = number()
	case "cost":
		w.Cost = Money(number())
	case "estimated":
		w.Estimated = value.True()
	case "void":
		w.Void = value.True()
	}
	return err
}

// A record is a JSON object in the making. It leaves out members that are zero.
type record []byte

func (r record) name(name string) record {
	return append(append(append(rawjson.AppendComma(r), '"'), name...), `":`...)
}

func (r record) text(name, value string) record {
	if value == "" {
		return r
	}
	return rawjson.AppendQuote(r.name(name), value)
}

func (r record) number(name string, n int64) record {
	if n == 0 {
		return r
	}
	return strconv.AppendInt(r.name(name), n, 10)
}

func (r record) flag(name string, set bool) record {
	if !set {
		return r
	}
	return append(r.name(name), "true"...)
}

func (r record) attribution(o attribution) record {
	return r.text("tags", string(o.Tags)).number("at", o.At).text("req", o.Request)
}
