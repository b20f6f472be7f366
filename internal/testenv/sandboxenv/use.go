package sandboxenv

import (
	"strings"
	"testing"

	"toolgate/sandbox"
)

// Acquire takes a sandbox that the pool's closing will destroy.
func Acquire(t testing.TB, pool *sandbox.Pool, claim sandbox.Claim) *sandbox.Sandbox {
	t.Helper()
	sb, _, err := pool.Acquire(t.Context(), claim)
	if err != nil {
		t.Fatal(err)
	}
	return sb
}

// Run returns the trimmed output of a script that must succeed.
func Run(t testing.TB, sb *sandbox.Sandbox, script string) string {
	t.Helper()
	out, err := sb.Run(t.Context(), sandbox.Command{Script: script})
	if err != nil || out.ExitStatus != 0 {
		t.Fatalf("%s: status %d, error %v, output:\n%s", script, out.ExitStatus, err, out.Text)
	}
	return strings.TrimSpace(out.Text)
}
