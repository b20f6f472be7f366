// Package testenv gives tests the real programs that they depend on.
//
// Where a program is missing, the test is skipped with a message. With CI set
// it fails instead, so that a green CI run has skipped nothing.
package testenv

import (
	"os"
	"os/exec"
	"testing"
)

// Missing skips the test for want of something, or fails it when CI is set.
func Missing(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}

// Need returns the path of a program.
func Need(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		Missing(t, "this test needs %s on PATH", program)
	}
	return path
}
