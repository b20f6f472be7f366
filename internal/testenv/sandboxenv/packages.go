package sandboxenv

import (
	"os"
	"testing"

	"toolgate/internal/testenv"
	"toolgate/sandbox"
	"toolgate/sandbox/native"
)

// Packages returns a folder with the usual Python packages, or skips the test.
func Packages(t testing.TB) string {
	t.Helper()
	folder := testenv.InCheckout(t, ".tools/packages")
	if _, err := os.Stat(folder + "/bin/python3"); err != nil {
		testenv.Missing(t, "this test needs the usual Python packages; run scripts/install-packages")
	}
	return folder
}

// WithPackages is Native with the usual Python packages.
func WithPackages(t testing.TB) sandbox.Backend {
	t.Helper()
	NeedNative(t)
	backend, err := native.New(native.Options{Limits: Limits, Packages: Packages(t)})
	if err != nil {
		t.Fatal(err)
	}
	return backend
}
