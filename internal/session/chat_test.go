package session

import "testing"

func TestAChatsNameLeadsToItsLatestBranchAndDeletesThemAll(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		s, c, ctx := w.replica(), w.client(), t.Context()
		c.Chat = "chat"
		file := func() string { return readAll(must(must(s.Find(ctx, "k", "", "chat")).OpenFile(ctx, "f"))) }
		first, _ := c.turn(s, "q1", "printf 1 > f")
		second, _ := first.turn(s, "q2", "printf 2 >> f")
		first.turn(s, "edited", "printf e >> f")
		same(t, "the file after an edit", file(), "1e")
		second.turn(s, "q3", "printf 3 >> f")
		same(t, "the file back on the first branch", file(), "123")

		check(must(s.Find(ctx, "k", "", "chat")).Delete(ctx))
		same(t, "sessions left", len(must(s.List(ctx, Query{})).Data), 0)
		same(t, "blobs left", w.stored(), "")
	})
}
