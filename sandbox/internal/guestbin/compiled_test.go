//go:build !embedguest

package guestbin

import (
	"bytes"
	"debug/elf"
	"log/slog"
	"runtime"
	"strings"
	"testing"

	"toolgate/internal/testenv"
)

var quiet = slog.New(slog.DiscardHandler)

// The settings are those of a Mac, far from the checkout.
func TestGuestIsCompiledOnceForLinuxWhateverTheHost(t *testing.T) {
	testenv.Need(t, "go")
	t.Chdir(t.TempDir())
	t.Setenv("GOOS", "darwin")
	t.Setenv("GOARCH", "arm64")
	t.Setenv("CGO_ENABLED", "1")
	cache := t.TempDir()

	guest, err := cached(t.Context(), cache, runtime.GOARCH, quiet)
	if err != nil {
		t.Fatal(err)
	}
	program, err := elf.NewFile(bytes.NewReader(guest))
	if err != nil || program.Section(".interp") != nil {
		t.Fatalf("the guest is not a static Linux program: %v", err)
	}

	t.Setenv("PATH", "")
	if again, err := cached(t.Context(), cache, runtime.GOARCH, quiet); !bytes.Equal(again, guest) {
		t.Errorf("the cache did not serve: %v", err)
	}
	if _, err := cached(t.Context(), cache, "riscv64", quiet); err == nil || !strings.Contains(err.Error(), "use a release") {
		t.Errorf("another architecture, without Go, gave %v", err)
	}
}
