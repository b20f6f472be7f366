// Package sandboxenv gives tests real sandboxes, and skips them, as testenv
// does, on a machine that cannot make any.
package sandboxenv

import (
	"context"
	"os"
	"sync"
	"testing"

	"toolgate/internal/testenv"
	"toolgate/sandbox"
	"toolgate/sandbox/native"
)

// Limits are the program's defaults.
var Limits = sandbox.Limits{Memory: 512 << 20, MemoryReserve: 16 << 20, CPUs: 1, PIDs: 256, Workspace: 256 << 20}

var tryNative = sync.OnceValue(func() error {
	backend, err := native.New(native.Options{Limits: Limits})
	if err != nil {
		return err
	}
	defer backend.Close()
	process, err := backend.Start(context.Background(), sandbox.Spec{})
	if err != nil {
		return err
	}
	return process.Close()
})

// NeedNative skips the test unless this machine allows native sandboxes.
func NeedNative(t testing.TB) {
	t.Helper()
	if err := tryNative(); err != nil {
		testenv.Missing(t, "%v", err)
	}
}

// Native returns the native back end, for the caller or its pool to close.
func Native(t testing.TB, limits sandbox.Limits) sandbox.Backend {
	t.Helper()
	NeedNative(t)
	backend, err := native.New(native.Options{Limits: limits})
	if err != nil {
		t.Fatal(err)
	}
	return backend
}

// Pool returns a pool of native sandboxes that lives as long as the test.
func Pool(t testing.TB, options sandbox.Options) *sandbox.Pool {
	t.Helper()
	return PoolOn(t, Native(t, Limits), options)
}

// PoolOn returns a pool on any back end that lives as long as the test.
func PoolOn(t testing.TB, backend sandbox.Backend, options sandbox.Options) *sandbox.Pool {
	t.Helper()
	pool, err := sandbox.NewPool(t.Context(), backend, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := pool.Close(); err != nil {
			t.Error(err)
		}
	})
	return pool
}

// FolderOwner owns what Folder makes when the tests run as root.
const FolderOwner = 4321

// Folder returns an empty folder that every back end can mount: an ordinary
// user's, below folders that anyone may pass through.
func Folder(t testing.TB) string {
	t.Helper()
	folder, err := os.MkdirTemp("", "mount")
	if err == nil && os.Geteuid() == 0 {
		err = os.Chown(folder, FolderOwner, FolderOwner)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(folder) })
	return folder
}
