//go:build embedguest

package guestbin

import (
	"context"
	"embed"
	"fmt"
	"log/slog"
)

//go:embed bin/guest-amd64 bin/guest-arm64
var guests embed.FS

// For returns the guest for an architecture, as Go names it.
func For(_ context.Context, arch string, _ *slog.Logger) ([]byte, error) {
	guest, err := guests.ReadFile("bin/guest-" + arch)
	if err != nil {
		return nil, fmt.Errorf("this release has no guest for %s; use an image for amd64 or arm64", arch)
	}
	return guest, nil
}
