package sandbox

import "testing"

// SetSpareCPU decides for a test, which must not be parallel, whether pools find CPU to spare.
func SetSpareCPU(t *testing.T, spare func() bool) {
	measured := hasSpareCPU
	hasSpareCPU = spare
	t.Cleanup(func() { hasSpareCPU = measured })
}
