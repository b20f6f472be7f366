package people

import (
	"slices"
	"testing"

	"toolgate/internal/store/storetest"
)

func TestTheLatestNameIsReadOnAnyReplicaByItsOwnKeyAlone(t *testing.T) {
	shared := storetest.New(t)
	here, there := &Names{Store: shared}, &Names{Store: shared}
	here.Remember(t.Context(), "app", "u1", "ann")
	here.Remember(t.Context(), "app", "u1", "ann@example.com")
	nameOf := there.Reader(t.Context())
	if got := []string{nameOf("app", "u1"), nameOf("app", "u2"), nameOf("other", "u1")}; !slices.Equal(got, []string{"ann@example.com", "", ""}) {
		t.Errorf("got %q", got)
	}
}
