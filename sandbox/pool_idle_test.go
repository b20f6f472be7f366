package sandbox_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"toolgate/internal/testenv"
	"toolgate/internal/testenv/sandboxenv"
	"toolgate/sandbox"
)

// atPutAway runs a script in a sandbox, lets that go idle, and returns what it has in the file "state" when it is put away.
func atPutAway(t *testing.T, backgroundTimeout time.Duration, script string) string {
	t.Parallel()
	pool := sandboxenv.Pool(t, sandbox.Options{IdleTimeout: 10 * time.Millisecond, BackgroundTimeout: backgroundTimeout})
	state := make(chan string, 1)
	sb := sandboxenv.Acquire(t, pool, sandbox.Claim{Session: "s", PutAway: func(ctx context.Context, sb *sandbox.Sandbox) {
		page, _ := sb.ReadFile(ctx, sandbox.Path{Name: "state"}, sandbox.Range{})
		state <- strings.TrimSpace(page.Text)
	}})
	sandboxenv.Run(t, sb, "echo begun > state; "+script)
	pool.Release(sb)
	return <-state
}

func TestABackgroundJobFinishesBeforeItsSandboxIsPutAway(t *testing.T) {
	if got := atPutAway(t, time.Hour, "(sleep 0.5; echo done > state) &"); got != "done" {
		t.Errorf("the job had %s", got)
	}
}

func TestABackgroundJobHasOnlySoLong(t *testing.T) {
	if got := atPutAway(t, 100*time.Millisecond, "(sleep 9999; echo done > state) &"); got != "begun" {
		t.Errorf("the job had %s", got)
	}
}

func TestAServerKeepsNoSandboxAlive(t *testing.T) {
	testenv.Need(t, "/usr/bin/python3")
	if got := atPutAway(t, time.Hour, "(python3 -m http.server -b 127.0.0.1 8000; echo done > state) &"); got != "begun" {
		t.Errorf("the server had %s", got)
	}
}
