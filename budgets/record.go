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
	r := rawjson.NewRecord(512).Int("v", formatVersion).Text("id", l.ID).Text("day", l.Day).Text("model", l.Model).
		Int("in", l.Input).Int("out", l.Output).Int("cost", int64(l.Cost))
	r = append(rawjson.AppendName(l.addTo(r).Flag("slot", l.Unreported), "claims"), '[')
	for _, c := range l.Postings {
		r = append(rawjson.AppendComma(r), '{')
		r = append(r.Text("c", c.Counter).Text("u", string(c.Unit)).Int("n", c.Amount), '}')
	}
	l.record = string(append(r, "]}"...))
}

func (w *row) encode() {
	r := rawjson.NewRecord(512).Int("v", int64(w.Format)).Text("id", w.ID).Int("state", int64(w.State))
	r = w.addTo(r).Text("key", w.Key).Text("model", w.Model).Int("in", w.Input).Int("cached", w.CachedInput).Int("written", w.CacheWrite).
		Int("out", w.Output).Int("reasoning", w.Reasoning).Int("cost", int64(w.Cost)).Flag("estimated", w.Estimated).Flag("void", w.Void)
	w.record = string(r.Value())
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

func (o attribution) addTo(r rawjson.Record) rawjson.Record {
	return r.Text("tags", string(o.Tags)).Int("at", o.At).Text("req", o.Request)
}
