//go:build linux

package sandbox_test

import (
	"testing"

	"toolgate/internal/testenv/sandboxenv"
	"toolgate/sandbox/internal/sandboxtest"
)

func BenchmarkGuest(b *testing.B) {
	for _, name := range []string{"native", "docker"} {
		b.Run(name, func(b *testing.B) {
			backend := backends[name](b, sandboxenv.Limits)
			defer backend.Close()
			sandboxtest.Bench(b, backend)
		})
	}
}
