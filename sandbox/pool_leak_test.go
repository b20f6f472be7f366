//go:build linux

package sandbox_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/client"
	"golang.org/x/sync/errgroup"

	"toolgate/internal/testenv"
	"toolgate/internal/testenv/sandboxenv"
	"toolgate/sandbox"
)

// traces are all that one sandbox has on the host.
type traces struct {
	engine    *client.Client // nil for a native sandbox
	container string
	volumes   []string
	cgroups   []string
}

func tracesOf(t testing.TB, backend, id string) traces {
	if backend == "native" {
		return nativeTraces(id)
	}
	found, err := containerTraces(t, sandboxenv.Engine(t), id)
	if err != nil {
		t.Fatal(err)
	}
	return found
}

// nativeTraces looks in the cgroups that hold this process's own.
func nativeTraces(id string) (found traces) {
	for _, own := range cgroupsOf(os.Getpid()) {
		for ; own != "/sys/fs"; own = filepath.Dir(own) {
			matches, _ := filepath.Glob(filepath.Join(own, "toolgate-*-"+id))
			found.cgroups = append(found.cgroups, matches...)
		}
	}
	return found
}

func containerTraces(t testing.TB, engine *client.Client, id string) (traces, error) {
	c, err := engine.ContainerInspect(t.Context(), "toolgate-"+id)
	if err != nil {
		return traces{}, err
	}
	found := traces{engine: engine, container: c.ID}
	for _, m := range c.Mounts {
		found.volumes = append(found.volumes, m.Name)
	}
	for _, folder := range cgroupsOf(c.State.Pid) {
		if strings.Contains(folder, c.ID) {
			found.cgroups = append(found.cgroups, folder)
		}
	}
	return found, nil
}

var cgroupLine = regexp.MustCompile(`(?m)^\d+:(?:name=)?([^:]*):(.*)$`)

func cgroupsOf(pid int) (folders []string) {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid))
	for _, m := range cgroupLine.FindAllStringSubmatch(string(text), -1) {
		folders = append(folders, filepath.Join("/sys/fs/cgroup", m[1], m[2]))
	}
	return folders
}

func (tr traces) running() bool {
	return slices.ContainsFunc(tr.cgroups, func(folder string) bool {
		pids, _ := os.ReadFile(filepath.Join(folder, "cgroup.procs"))
		return len(pids) > 0
	})
}

// remaining covers processes too, since a cgroup outlives all of its own.
func (tr traces) remaining(t testing.TB) (left []string) {
	for _, folder := range tr.cgroups {
		if _, err := os.Stat(folder); err == nil {
			left = append(left, "cgroup "+folder)
		}
	}
	if tr.engine == nil {
		return left
	}
	if _, err := tr.engine.ContainerInspect(t.Context(), tr.container); err == nil {
		left = append(left, "container "+tr.container)
	}
	for _, name := range tr.volumes {
		if _, err := tr.engine.VolumeInspect(t.Context(), name); err == nil {
			left = append(left, "volume "+name)
		}
	}
	return left
}

// TestManySessionsLeaveNothingBehind runs a few sessions by default, and as
// many as LEAK_TEST_SESSIONS says, 64 at a time, if that is set.
func TestManySessionsLeaveNothingBehind(t *testing.T) {
	for name, sessions := range map[string]int{"native": 96, "docker": 12} {
		t.Run(name, func(t *testing.T) {
			asked, _ := strconv.Atoi(os.Getenv("LEAK_TEST_SESSIONS"))
			sessions = cmp.Or(asked, sessions)
			var engine *client.Client
			if name == "docker" {
				engine = sandboxenv.Engine(t)
			}
			goroutines, files := runtime.NumGoroutine(), openFiles()

			for _, traces := range churn(t, backends[name](t, sandboxenv.Limits), engine, sessions) {
				if left := traces.remaining(t); len(left) > 0 {
					t.Errorf("left behind: %v", left)
				}
			}
			if children := childProcesses(); children != "" {
				t.Errorf("processes left behind: %s", children)
			}
			if engine != nil {
				engine.Close()
			}
			testenv.Eventually(t, "all goroutines to end", func() bool { return runtime.NumGoroutine() <= goroutines })
			testenv.Eventually(t, "all files to be closed", func() bool { return openFiles() <= files })
		})
	}
}

// churn fills a pool with busy sessions, then pushes the rest through it, and closes it.
func churn(t *testing.T, backend sandbox.Backend, engine *client.Client, sessions int) []traces {
	atOnce := min(64, sessions*2/3)
	pool := sandboxenv.PoolOn(t, backend, sandbox.Options{Size: 3, Max: atOnce, QueueTimeout: time.Hour})
	all, held := make([]traces, sessions), make([]*sandbox.Sandbox, sessions)
	use := func(i int) (err error) {
		if held[i], _, err = pool.Acquire(t.Context(), sandbox.Claim{Session: strconv.Itoa(i)}); err != nil {
			return err
		}
		out, err := held[i].Run(t.Context(), sandbox.Command{Script: fmt.Sprintf("echo %d >> mine; cat mine; sleep 999 &", i)})
		if err != nil || strings.TrimSpace(out.Text) != strconv.Itoa(i) {
			return fmt.Errorf("session %d saw %q: %w", i, out.Text, err)
		}
		if engine == nil {
			all[i] = nativeTraces(held[i].ID())
		} else {
			all[i], err = containerTraces(t, engine, held[i].ID())
		}
		return err
	}

	var group errgroup.Group
	group.SetLimit(atOnce)
	for i := range atOnce {
		group.Go(func() error { return use(i) })
	}
	if err := group.Wait(); err != nil || pool.Stats().Busy != atOnce {
		t.Fatalf("want %d sessions at once, got %+v: %v", atOnce, pool.Stats(), err)
	}
	for _, sb := range held[:atOnce] {
		pool.Release(sb)
	}
	for i := atOnce; i < sessions; i++ {
		group.Go(func() error {
			defer func() { pool.Release(held[i]) }()
			return use(i)
		})
	}
	if err := cmp.Or(group.Wait(), pool.Close()); err != nil {
		t.Fatal(err)
	}
	return all
}

func openFiles() int {
	files, _ := os.ReadDir("/proc/self/fd")
	return len(files)
}

func childProcesses() (pids string) {
	stats, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, path := range stats {
		if text, _ := os.ReadFile(path); strings.Contains(string(text), fmt.Sprintf("\nPPid:\t%d\n", os.Getpid())) {
			pids += filepath.Dir(path) + " "
		}
	}
	return pids
}
