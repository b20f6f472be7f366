package chat

import (
	"testing"

	"toolgate/internal/rawjson"
)

func TestASharedToolIsTranslatedOnceUnlessItIsRewritten(t *testing.T) {
	translated := 0
	wrap := func(raw rawjson.Value) rawjson.Value {
		translated++
		return rawjson.Array(raw)
	}
	shared := SharedTool("a", []byte("1"))
	rewritten := shared
	rewritten.Raw = []byte("2")
	got := rawjson.Array(shared.In(Messages, wrap), rewritten.In(Messages, wrap), shared.In(Messages, wrap))
	if string(got) != "[[1],[2],[1]]" || translated != 2 {
		t.Errorf("got %s from %d translations", got, translated)
	}
}
