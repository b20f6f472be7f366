package front

import (
	"fmt"
	"testing"

	"toolgate/internal/rawjson"
)

func TestAPageBeginsAfterItsCursorAndKnowsOfMore(t *testing.T) {
	show := func(id string) rawjson.Value {
		if id == "hidden" {
			return nil
		}
		return rawjson.Quote(id)
	}
	for page, want := range map[Page]string{
		{Limit: 2}:             `["c","b"] true <nil>`,
		{Limit: 2, After: "c"}: `["b","a"] false <nil>`,
		{Limit: 2, After: "a", OldestFirst: true}: `["b","c"] false <nil>`,
		{Limit: 2, After: "gone"}:                 `[] false ` + ErrBadCursor.Error(),
	} {
		data, more, err := Fill(page, After(page, []string{"a", "b", "c", "hidden"}, func(id string) string { return id }), show)
		if got := fmt.Sprintf("%s %v %v", rawjson.Array(data...), more, err); got != want {
			t.Errorf("%+v: got %s, want %s", page, got, want)
		}
	}
}
