package logging

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"toolgate/internal/config"
	"toolgate/internal/event"
	"toolgate/internal/secret"
)

func TestEachRequestIsOneLineAtItsProfilesLevel(t *testing.T) {
	var out bytes.Buffer
	sink := Requests{
		Log:     New(&out, config.Log{Level: "info"}, secret.NewMasker([]string{"hunter2-hunter2"})),
		LevelOf: func(key string) string { return map[string]string{"loud": "debug", "quiet": "error"}[key] },
	}
	for key, want := range map[string]int{"plain": 1, "loud": 2, "quiet": 0} {
		out.Reset()
		scope := event.Scope{Key: key}
		_ = sink.Emit(t.Context(), scope, event.ToolResult{Result: "hunter2-hunter2"})
		_ = sink.Emit(t.Context(), scope, event.RequestEnd{Status: 502, Model: "a\nb", Cause: errors.New("hunter2-hunter2")})
		if got := strings.Count(out.String(), "\n"); got != want || strings.Contains(out.String(), "hunter2") {
			t.Errorf("the key %s logged %d lines, want %d and no secret:\n%s", key, got, want, &out)
		}
	}
}
