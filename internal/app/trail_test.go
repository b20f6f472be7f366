package app

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"

	"toolgate/internal/event"
	"toolgate/internal/store"
)

func TestAFailingTrailIsAnOutageThatIsLoggedAtItsStartAndEnd(t *testing.T) {
	var failure error
	var log strings.Builder
	trail := recorded(event.SinkFunc(func(context.Context, event.Scope, event.Event) error { return failure }), slog.New(slog.NewTextHandler(&log, nil)))
	full := errors.New("the disk is full")
	for _, failure = range []error{nil, full, full, nil, nil} {
		if err := trail.Emit(t.Context(), event.Scope{}, event.Config{}); errors.Is(err, store.ErrUnavailable) != (failure != nil) {
			t.Errorf("got %v for %v", err, failure)
		}
	}
	lines := strings.Split(strings.TrimSpace(log.String()), "\n")
	if len(lines) != 2 || !strings.Contains(lines[0], "cannot be written") || !strings.Contains(lines[1], "can be written again") {
		t.Errorf("the log has %q", lines)
	}
}
