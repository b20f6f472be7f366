package sandbox_test

import (
	"strings"
	"sync/atomic"
	"testing"

	"toolgate/internal/testenv"
	"toolgate/internal/testenv/sandboxenv"
	"toolgate/sandbox"
)

func TestWarmSandboxesPreloadOnlyWithCPUToSpare(t *testing.T) {
	testenv.Need(t, "/usr/bin/python3")
	var spare atomic.Bool
	asked := map[bool]*atomic.Int32{false: {}, true: {}}
	sandbox.SetSpareCPU(t, func() bool {
		answer := spare.Load()
		asked[answer].Add(1)
		return answer
	})
	pool := sandboxenv.Pool(t, sandbox.Options{Size: 3, Preload: []string{"decimal"}})
	// A pool asks about its next sandbox only when it has done with the one before. One turn may be about a sandbox that is gone.
	hasPythonAfterThreeTurns := func(session string) bool {
		testenv.Eventually(t, "three warm sandboxes", func() bool { return pool.Stats().Warm == 3 })
		testenv.Eventually(t, "the pool to ask three times", func() bool { return asked[spare.Load()].Load() >= 3 })
		sb := sandboxenv.Acquire(t, pool, sandbox.Claim{Session: session})
		return strings.Contains(sandboxenv.Run(t, sb, "cat /proc/[0-9]*/comm; true"), "python3")
	}
	if hasPythonAfterThreeTurns("busy") {
		t.Error("a sandbox preloaded on a busy machine")
	}
	testenv.Eventually(t, "the refill", func() bool { return pool.Stats().Warm == 3 })
	spare.Store(true)
	if !hasPythonAfterThreeTurns("idle") {
		t.Error("the sandbox that was lent first had not preloaded")
	}
}
