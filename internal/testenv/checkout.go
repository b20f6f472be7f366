package testenv

import (
	"os"
	"path/filepath"
	"testing"
)

// InCheckout returns the absolute path of a file that is named from the top of the checkout.
func InCheckout(t testing.TB, name string) string {
	t.Helper()
	dir, err := os.Getwd()
	for err == nil && dir != filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return filepath.Join(dir, name)
		}
		dir = filepath.Dir(dir)
	}
	t.Fatalf("the working folder is in no checkout: %v", err)
	return ""
}
