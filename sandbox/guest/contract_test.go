//go:build linux

package guest_test

import (
	"testing"

	"toolgate/internal/testenv/sandboxenv"
	"toolgate/sandbox"
	"toolgate/sandbox/internal/sandboxtest"
)

func TestContract(t *testing.T) {
	sandboxtest.Run(t, func(t *testing.T, limits sandbox.Limits) sandbox.Backend { return sandboxenv.Native(t, limits) })
}

func BenchmarkGuest(b *testing.B) {
	backend := sandboxenv.Native(b, sandboxenv.Limits)
	defer backend.Close()
	sandboxtest.Bench(b, backend)
}
