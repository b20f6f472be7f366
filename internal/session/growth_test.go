package session

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
)

func TestATurnStoresOnlyWhatItAdds(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		s, c := w.replica(), w.client()
		var added []int64
		for range 4 {
			before := w.storedBytes()
			for i := range mergeAt {
				c = c.ask(s, fmt.Sprint("q", i)).call(strings.Repeat("r", 500)).answer("a")
			}
			added = append(added, w.storedBytes()-before)
		}
		if added[3] > added[0]*5/4 {
			t.Errorf("each %d turns stored %d bytes", mergeAt, added)
		}
	})
}

// It is not parallel, since it counts all that the process allocates.
func TestALargePDFIsNotHeldOverAndOver(t *testing.T) {
	w := newWorld(t, "sqlite")
	s, c := w.replica(), w.client().with(attaching("large.pdf", "%PDF-"+strings.Repeat("x", 6<<20)))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	r := c.send(s)
	sent := r.Thread().Splice(sameModel)
	runtime.ReadMemStats(&after)
	has(t, sent[0].Text(), "uploads/large.pdf", true)
	if size, allocated := len(c.Messages[0].Raw), int(after.TotalAlloc-before.TotalAlloc); allocated > size*3/2 {
		t.Errorf("a message of %d bytes took %d more", size, allocated)
	}
}
