package budgets

import (
	"reflect"
	"testing"

	"pgregory.net/rapid"
)

// rapid fills every exported field, so one that the writer forgets is caught here.
func TestLeasesAndRowsReadBackAsTheyWereWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		from := rapid.Make[attribution]().Draw(t, "origin")

		l := rapid.Make[lease]().Draw(t, "lease")
		l.attribution, l.Postings = from, append([]posting{}, l.Postings...)
		l.encode()
		if got, err := decodeLease("", l.record); err != nil || !reflect.DeepEqual(*got, l) {
			t.Fatalf("got %+v, %v; want %+v", got, err, l)
		}

		r := rapid.Make[row]().Draw(t, "row")
		r.attribution, r.Format = from, formatVersion
		r.encode()
		if got, err := decodeRow(r.record); err != nil || *got != r {
			t.Fatalf("got %+v, %v; want %+v", got, err, r)
		}
	})
}
