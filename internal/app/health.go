package app

import (
	"context"
	"encoding/json"
	"net/http"

	"toolgate/internal/chat"
)

// health serves /healthz, which says that the process lives, and /readyz, which
// says that it can do its work.
func (a *App) health() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.URL.Path == "/readyz" {
			if fault := a.unready(r.Context()); fault != nil {
				w.WriteHeader(fault.Status)
				_, _ = w.Write(fault.AppendJSON(nil))
				return
			}
		}
		_ = json.NewEncoder(w).Encode(map[string]string{"status": "ok"})
	})
}

func (a *App) unready(ctx context.Context) *chat.Error {
	switch {
	case a.stopping.Load():
		return &chat.Error{Status: http.StatusServiceUnavailable, Code: "shutting_down", Message: "this replica is about to stop"}
	case a.stores.Records.Ping(ctx) != nil:
		return &chat.Error{Status: http.StatusServiceUnavailable, Code: "store_unavailable", Message: "the store does not answer"}
	case !a.tools.Ready():
		return &chat.Error{Status: http.StatusServiceUnavailable, Code: "starting", Message: "not every MCP server has been tried yet"}
	default:
		return a.guard.Full(ctx)
	}
}
