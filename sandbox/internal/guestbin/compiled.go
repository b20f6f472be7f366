//go:build !embedguest

package guestbin

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"toolgate"
)

// For returns the guest for an architecture, as Go names it.
func For(ctx context.Context, arch string, log *slog.Logger) ([]byte, error) {
	cache, _ := os.UserCacheDir()
	return cached(ctx, cache, arch, log)
}

// cached compiles a guest unless the cache folder, if there is one, has it.
func cached(ctx context.Context, cache, arch string, log *slog.Logger) ([]byte, error) {
	if cache == "" {
		return compile(ctx, arch)
	}
	version, err := digest(toolgate.GuestSource)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(cache, "toolgate", "guest-"+version+"-"+filepath.Base(arch))
	if guest, err := os.ReadFile(path); err == nil {
		return guest, nil
	}
	log.Info("compiling the sandbox's guest, which is needed only once", "arch", arch)
	guest, err := compile(ctx, arch)
	if err != nil {
		return nil, err
	}
	if err := store(path, guest); err != nil {
		log.Warn("could not cache the sandbox's guest", "error", err)
	}
	return guest, nil
}

func digest(source fs.FS) (string, error) {
	hash := sha256.New()
	err := fs.WalkDir(source, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasSuffix(path, "_test.go") {
			return err
		}
		text, err := fs.ReadFile(source, path)
		fmt.Fprintf(hash, "%s %d\n%s", path, len(text), text)
		return err
	})
	return fmt.Sprintf("%.8x", hash.Sum(nil)), err
}

func compile(ctx context.Context, arch string) ([]byte, error) {
	if _, err := exec.LookPath("go"); err != nil {
		return nil, errors.New("a build from source compiles its guest for containers on first use, and there is no `go` on PATH; add it, or use a release")
	}
	module, err := os.MkdirTemp("", "toolgate-guest-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(module)
	if err := os.CopyFS(module, toolgate.GuestSource); err != nil {
		return nil, err
	}
	program := filepath.Join(module, "guest")
	build := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", program, "./sandbox/internal/guestmain")
	build.Dir = module
	build.Env = append(build.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+arch, "GOWORK=off", "GOFLAGS=-mod=readonly")
	if output, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("compiling the guest for %s: %w\n%s", arch, err, output)
	}
	return os.ReadFile(program)
}

// store writes by renaming, so that a program starting alongside never reads half a guest.
func store(path string, guest []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), "partial-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(guest)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
