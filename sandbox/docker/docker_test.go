//go:build linux

package docker_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/container"

	"toolgate/internal/testenv/sandboxenv"
	"toolgate/sandbox"
	"toolgate/sandbox/docker"
)

var claim = sandbox.Claim{Session: "test"}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, err error, saying string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), saying) {
		t.Errorf("got %v, want an error saying %q", err, saying)
	}
}

func newPool(t *testing.T, runtime string, limits sandbox.Limits) *sandbox.Pool {
	return sandboxenv.PoolOn(t, sandboxenv.Docker(t, runtime, limits), sandbox.Options{})
}

func TestContainerIsHardened(t *testing.T) {
	t.Parallel()
	sb := sandboxenv.Acquire(t, newPool(t, "", sandboxenv.Limits), claim)
	c, err := sandboxenv.Engine(t).ContainerInspect(t.Context(), "toolgate-"+sb.ID())
	must(t, err)
	host, limits := c.HostConfig, sandboxenv.Limits
	status := sandboxenv.Run(t, sb, "cat /proc/self/status")
	for promise, kept := range map[string]bool{
		"no network":        host.NetworkMode.IsNone(),
		"a read-only root":  host.ReadonlyRootfs,
		"not root":          strings.Contains(status, "Uid:\t1000\t"),
		"no capabilities":   strings.Contains(status, "CapBnd:\t0000000000000000"),
		"no new privileges": strings.Contains(status, "NoNewPrivs:\t1"),
		"seccomp":           strings.Contains(status, "Seccomp:\t2"),
		"memory limits":     host.Memory == limits.Memory && host.MemoryReservation == limits.MemoryReserve,
		"a CPU limit":       host.NanoCPUs == 1e9,
		"no log":            host.LogConfig.Type == "none",
		"no host path":      len(c.Mounts) == 1 && c.Mounts[0].Type == "volume",
		"a guest left be":   sandboxenv.Run(t, sb, "test -w /.toolgate || test -w /.toolgate/guest || echo safe") == "safe",
	} {
		if !kept {
			t.Errorf("want %s", promise)
		}
	}
}

func TestContainerRemovedFromOutside(t *testing.T) {
	t.Parallel()
	pool := newPool(t, "", sandboxenv.Limits)
	sb := sandboxenv.Acquire(t, pool, claim)
	must(t, sandboxenv.Engine(t).ContainerRemove(t.Context(), "toolgate-"+sb.ID(), container.RemoveOptions{Force: true}))
	expectReplacement(t, pool, sb, "removed from outside")
}

func expectReplacement(t *testing.T, pool *sandbox.Pool, dead *sandbox.Sandbox, why string) {
	t.Helper()
	_, err := dead.Run(t.Context(), sandbox.Command{Script: "true"})
	if !errors.Is(err, sandbox.ErrGone) || !strings.Contains(err.Error(), why) {
		t.Errorf("the call gave %v, want ErrGone saying %q", err, why)
	}
	pool.Release(dead)
	next, fresh, err := pool.Acquire(t.Context(), claim)
	if err != nil || !fresh {
		t.Fatalf("the next sandbox is fresh: %v; error: %v", fresh, err)
	}
	sandboxenv.Run(t, next, "true")
}

func TestGVisorServesUnderASmallLimitOnPids(t *testing.T) {
	t.Parallel()
	limits := sandboxenv.Limits
	limits.PIDs = 32
	sb := sandboxenv.Acquire(t, newPool(t, "runsc", limits), claim)
	for range 100 {
		sandboxenv.Run(t, sb, "true")
	}
}

func TestFaultySettingsNameTheirCure(t *testing.T) {
	t.Parallel()
	_, err := docker.New(t.Context(), docker.Options{Host: "unix://" + t.TempDir() + "/none"})
	refused(t, err, "does not answer; start it")

	_, err = docker.New(t.Context(), docker.Options{Host: sandboxenv.Engine(t).DaemonHost(), Image: sandboxenv.Image, Runtime: "typo"})
	refused(t, err, "choose one of")

	if os.Geteuid() == 0 {
		_, _, err = newPool(t, "", sandboxenv.Limits).Acquire(t.Context(), sandbox.Claim{Session: "test", Mount: t.TempDir()})
		refused(t, err, "chown")
	}
}
