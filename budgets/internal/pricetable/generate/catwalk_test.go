package main

import (
	"testing"

	"charm.land/catwalk/pkg/catwalk"
)

func TestCachedPricesAreReadByTheirSize(t *testing.T) {
	for _, c := range []struct {
		first, second float64
		want          string
	}{
		{0, 0, ""}, {0, 0.5, "read=0.5 "}, {0.1, 0, "read=0.1 "}, {0.1, 0.1, "read=0.1 "},
		{1.25, 0.1, "read=0.1 write=1.25 "}, {0.1, 1.25, "read=0.1 write=1.25 "}, {0.1, 4, "read=0.1 "},
	} {
		got := ratesOf(catwalk.Model{CostPer1MIn: 1, CostPer1MOut: 4, CostPer1MInCached: c.first, CostPer1MOutCached: c.second})
		if want := "in=1 " + c.want + "out=4"; got.String() != want {
			t.Errorf("%v and %v give %s, want %s", c.first, c.second, got, want)
		}
	}
}
