package main

import (
	"bytes"
	"os"
	"testing"
)

func TestTheCommittedDashboardsAreCurrent(t *testing.T) {
	for _, b := range boards {
		want, err := b.render()
		if err != nil {
			t.Fatal(err)
		}
		if got, err := os.ReadFile(b.path()); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s is out of date (%v); run go generate ./configs/grafana", b.path(), err)
		}
	}
}
