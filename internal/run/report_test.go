package run

import (
	"encoding/json"
	"reflect"
	"testing"

	"pgregory.net/rapid"
)

// rapid fills every exported field, so one that JSON forgets is caught here.
func TestAReportIsWrittenAsItsTagsSay(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		report := rapid.Make[Report]().Draw(t, "report")
		tagged, err := json.Marshal(report)
		if err != nil {
			t.Skip("the cost is not finite")
		}
		var got, want any
		if json.Unmarshal(report.JSON(), &got) != nil || json.Unmarshal(tagged, &want) != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %s, want %s", report.JSON(), tagged)
		}
	})
}
