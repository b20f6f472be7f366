package admin

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"runtime"
	"testing"

	"toolgate/budgets"
	"toolgate/internal/account"
	"toolgate/internal/blob"
	"toolgate/internal/config"
	"toolgate/internal/store"
)

// A heapWatcher is a client that counts lines, and notes the most live memory that it has seen.
type heapWatcher struct {
	http.ResponseWriter
	lines, writes int
	peak          uint64
}

func (w *heapWatcher) Write(p []byte) (int, error) {
	w.lines += bytes.Count(p, []byte("\n"))
	if w.writes++; w.writes%500 == 0 {
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		w.peak = max(w.peak, stats.HeapAlloc)
	}
	return io.Discard.Write(p)
}

// BenchmarkCallsAsCSV reports the live heap while calls are exported, which must not grow with their number.
func BenchmarkCallsAsCSV(b *testing.B) {
	for _, calls := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(calls), func(b *testing.B) {
			dir, log := b.TempDir(), slog.New(slog.DiscardHandler)
			db := must(store.OpenSQLite(filepath.Join(dir, "ledger.db")))
			defer db.Close()
			ledger := must(budgets.NewSQLite(db))
			defer ledger.Close()
			ledger.KeepRows(account.Archive(must(blob.Open(b.Context(), "", dir))), log)
			handler := New(Options{
				Token: "token", Tokens: func() []config.AdminToken { return nil }, Ledger: ledger, Log: log,
				Health: http.NotFoundHandler(), Metrics: http.NotFoundHandler(),
			})
			get := func(path string) *heapWatcher {
				r, w := httptest.NewRequest(http.MethodGet, path, nil), &heapWatcher{ResponseWriter: httptest.NewRecorder()}
				r.Header.Set("Authorization", "Bearer token")
				handler.ServeHTTP(w, r)
				return w
			}
			for i := range calls {
				request := ledger.Begin(budgets.Account{Key: fmt.Sprint("key", i%10), User: fmt.Sprint("user", i%10_000)})
				must(request.Reserve(b.Context(), budgets.Call{Model: budgets.Model{Name: "m"}})).Settle(b.Context(), budgets.Usage{Input: 10})
				if i%50_000 == 0 {
					get("/admin/calls?limit=1") // waits for the store, which no real traffic outruns
				}
			}
			for b.Loop() {
				w := get("/admin/calls?format=csv")
				if w.lines != calls+1 {
					b.Fatalf("%d lines", w.lines)
				}
				b.ReportMetric(float64(w.peak)/1e6, "MB-live")
			}
		})
	}
}
