// Package logging writes the program's log: its own messages, and one line for each request.
package logging

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"time"

	"toolgate/internal/config"
	"toolgate/internal/event"
	"toolgate/internal/secret"
)

// New returns a logger that masks secrets.
func New(w io.Writer, settings config.Log, masker *secret.Masker) *slog.Logger {
	options := &slog.HandlerOptions{Level: levelOf(settings.Level)}
	var handler slog.Handler = slog.NewTextHandler(w, options)
	if settings.Format == "json" {
		handler = slog.NewJSONHandler(w, options)
	}
	return slog.New(secret.Handler(handler, masker))
}

var levels = map[string]slog.Level{"debug": slog.LevelDebug, "warn": slog.LevelWarn, "error": slog.LevelError}

func levelOf(name string) slog.Level { return levels[name] }

// Requests is the event.Sink that logs each request when it ends. At the debug
// level it logs every audited event too.
type Requests struct {
	Log *slog.Logger
	// LevelOf returns the log_level of a key's profile, which overrules the log's own, or "".
	LevelOf func(key string) string
}

// Emit never fails: the log is not a record that anything depends on.
func (r Requests) Emit(ctx context.Context, scope event.Scope, e event.Event) error {
	end, isEnd := e.(event.RequestEnd)
	switch {
	case isEnd:
		if level := severity(end); r.enabled(ctx, scope, level) {
			_ = r.Log.Handler().Handle(ctx, requestLine(level, scope, end))
		}
	case e.Name() != "" && r.enabled(ctx, scope, slog.LevelDebug):
		_ = r.Log.Handler().Handle(ctx, eventLine(scope, e))
	}
	return nil
}

func (r Requests) enabled(ctx context.Context, scope event.Scope, level slog.Level) bool {
	if own := r.LevelOf(scope.Key); own != "" {
		return level >= levelOf(own)
	}
	return r.Log.Enabled(ctx, level)
}

func severity(end event.RequestEnd) slog.Level {
	switch {
	case end.Code == "internal_error":
		return slog.LevelError
	case end.Status >= http.StatusInternalServerError || end.Status == http.StatusFailedDependency:
		return slog.LevelWarn
	default:
		return slog.LevelInfo
	}
}

func requestLine(level slog.Level, scope event.Scope, end event.RequestEnd) slog.Record {
	attrs := make([]slog.Attr, 0, 16)
	text := func(name, value string) {
		if value != "" {
			attrs = append(attrs, slog.String(name, value))
		}
	}
	text("request", scope.Request)
	text("route", end.Route)
	attrs = append(attrs, slog.Int("status", end.Status), slog.Int64("ms", end.Duration.Milliseconds()))
	text("key", scope.Key)
	text("user", scope.User)
	text("model", end.Model)
	if end.Tokens.Input > 0 {
		attrs = append(attrs, slog.Int64("input", end.Tokens.Input), slog.Int64("output", end.Tokens.Output), slog.Float64("usd", end.CostUSD))
	}
	if end.Unpriced {
		attrs = append(attrs, slog.Bool("unpriced", true))
	}
	text("session", scope.Session)
	if end.Iterations > 0 {
		attrs = append(attrs, slog.Int("iterations", end.Iterations), slog.Int("tool_calls", end.ToolCalls))
	}
	text("stopped", end.Stopped)
	text("code", end.Code)
	if end.Cause != nil {
		text("error", end.Cause.Error())
	}
	record := slog.NewRecord(time.Now(), level, "request", 0)
	record.AddAttrs(attrs...)
	return record
}

func eventLine(scope event.Scope, e event.Event) slog.Record {
	detail, _ := json.Marshal(e)
	record := slog.NewRecord(time.Now(), slog.LevelDebug, e.Name(), 0)
	record.AddAttrs(slog.String("request", scope.Request), slog.String("detail", fmt.Sprintf("%.2000s", detail)))
	return record
}
