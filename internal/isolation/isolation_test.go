//go:build unix

package isolation_test

import (
	"bytes"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"toolgate/internal/config"
	"toolgate/internal/isolation"
	"toolgate/internal/testenv/sandboxenv"
	"toolgate/sandbox"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func settings(t *testing.T, backend string) *config.Config {
	cfg := config.Default()
	cfg.DataDir = t.TempDir()
	cfg.Sandbox.Backend, cfg.Sandbox.Image, cfg.Sandbox.PoolSize = backend, sandboxenv.Image, 0
	return cfg
}

func open(t *testing.T, cfg *config.Config) (pool *sandbox.Pool, log string, err error) {
	var text bytes.Buffer
	if pool, err = isolation.Open(t.Context(), cfg, slog.New(slog.NewTextHandler(&text, nil))); err == nil {
		t.Cleanup(func() { pool.Close() })
	}
	return pool, text.String(), err
}

func TestMountsKeepClearOfSecrets(t *testing.T) {
	root := t.TempDir()
	at := func(path string) string { return filepath.Join(root, path) }
	for _, folder := range []string{
		"home/me/.ssh/keys", "home/me/.config/app", "home/me/project", "home/me/.sshx", "others/you/.aws/cache",
		"state/data/audit", "etc", "run", "blobs", "vault/kube", "links",
	} {
		must(t, os.MkdirAll(at(folder), 0o755))
	}
	must(t, os.Symlink(at("home/me/.ssh"), at("innocent")))
	must(t, os.Symlink(at("vault/kube"), at("home/me/.kube")))
	must(t, os.Symlink(at("etc"), at("links/etc")))
	t.Setenv("HOME", at("home/me"))
	t.Setenv("DOCKER_HOST", "unix://"+at("run/engine.sock"))
	cfg := &config.Config{DataDir: at("state/data"), File: at("links/etc/toolgate.yaml"), Blobs: "file://" + at("blobs")}

	for mount, want := range map[string]string{
		"home/me/project":       "",
		"home/me/.sshx":         "",
		"home/me/.config/app":   "",
		"home/me/.ssh":          "is the credential path",
		"home/me/.ssh/keys":     "lies within the credential path",
		"home/me/.config":       "holds the credential path", // though gcloud has yet to make it
		"home/me/project/..":    "holds",
		"innocent":              "is the credential path",
		"vault":                 "holds the credential path",
		"others":                "holds the credential path",
		"others/you/.aws/cache": "lies within the credential path",
		"state":                 "holds the data folder",
		"state/data/audit":      "lies within the data folder",
		"etc":                   "holds the config file",
		"run":                   "holds Docker's socket",
		"blobs":                 "is the blobs folder",
		"missing":               "is not a folder",
	} {
		err := isolation.CheckMount(cfg, root+"/"+mount)
		_, isConfigError := errors.AsType[*config.Error](err)
		if want == "" && err != nil || want != "" && (!isConfigError || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %v, want %q", mount, err, want)
		}
	}
}

func TestDangerousMountIsRefusedAtStartAndLater(t *testing.T) {
	sandboxenv.NeedNative(t)
	cfg := settings(t, "native")
	pool, _, err := open(t, cfg)
	must(t, err)
	if _, _, err := pool.Acquire(t.Context(), sandbox.Claim{Session: "s", Mount: cfg.DataDir}); err == nil || !strings.Contains(err.Error(), "data folder") {
		t.Errorf("a later mount of the data folder gave %v", err)
	}

	cfg.Keys = []config.Key{{Profile: &config.Profile{Workspace: config.Workspace{Mount: cfg.DataDir, ReadOnly: true}}}}
	if _, _, err := open(t, cfg); err == nil || !strings.Contains(err.Error(), "data folder") {
		t.Errorf("a key's mount of the data folder gave %v", err)
	}
}

func TestAutoPrefersDocker(t *testing.T) {
	sandboxenv.Engine(t)
	pool, _, err := open(t, settings(t, "auto"))
	must(t, err)
	if got := isolation.DescribeLimits(pool.Info()); pool.Info().Kind != "docker" || got != "memory 512MiB, cpus 1, pids 256, workspace 256MiB" {
		t.Errorf("got %s with %s", isolation.Describe(pool.Info()), got)
	}
}

func TestOnlyAutoFallsBackOnNative(t *testing.T) {
	sandboxenv.NeedNative(t)
	t.Setenv("DOCKER_HOST", "unix://"+filepath.Join(t.TempDir(), "none"))
	pool, log, err := open(t, settings(t, "auto"))
	must(t, err)
	if pool.Info().Kind != "native" || !strings.Contains(log, "Docker cannot be used") {
		t.Errorf("got %s, and the log:\n%s", pool.Info().Kind, log)
	}

	for backend, want := range map[string]string{"docker": "does not answer", "auto": "does not answer", "native": "need Docker"} {
		cfg := settings(t, backend)
		cfg.Sandbox.Runtime = "runsc"
		if _, _, err := open(t, cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s with a runtime gave %v, want %q", backend, err, want)
		}
	}
}
