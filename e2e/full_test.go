//go:build linux

package e2e

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"toolgate/internal/testenv"
)

// inOwnMounts reports whether the test has a mount namespace to itself. If not,
// it runs the test again in one, and the caller has only to return.
func inOwnMounts(t *testing.T) bool {
	if os.Getenv("E2E_OWN_MOUNTS") != "" {
		return true
	}
	again := exec.Command(os.Args[0], "-test.v", "-test.timeout=0", "-test.run=^"+t.Name()+"$",
		fmt.Sprint("-faults.for=", *faultsFor), fmt.Sprint("-faults.seed=", *faultsSeed))
	again.Env = append(os.Environ(), "E2E_OWN_MOUNTS=1", "E2E_PROGRAM="+program)
	again.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	switch out, err := again.CombinedOutput(); {
	case errors.Is(err, syscall.EPERM):
		testenv.Missing(t, "this test needs root, for a mount namespace")
	case err != nil:
		t.Errorf("%v:\n%s", err, out)
	case strings.Contains(string(out), "--- SKIP"):
		t.Skipf("%s", out)
	default:
		t.Logf("%s", out)
	}
	return false
}

// smallDisk mounts a tmpfs, which a test may fill. It needs inOwnMounts.
func smallDisk(t *testing.T, size int) string {
	dir := t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprint("size=", size)); err != nil {
		testenv.Missing(t, "this test needs to mount a tmpfs: %v", err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(dir, syscall.MNT_DETACH) })
	return dir
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.Read(data)
	return data
}

func awaitReadiness(p *proxy, status int) (last response) {
	testenv.Eventually(p.t, fmt.Sprint("/readyz to be ", status), func() bool {
		last, _ = p.Try(p.t.Context(), http.MethodGet, "/readyz", nil)
		return last.Status == status || p.Ended()
	})
	if p.Ended() {
		p.t.Fatal("the proxy has ended")
	}
	return last
}

// getOut checks what must work in a store that something else has filled to the brim.
// fill is called again after each step, to take whatever that has freed.
func getOut(p *proxy, store string, fill, empty func()) {
	t, talker := p.t, p.As(talkerKey)
	k := talk{via: talker}.say("$ head -c 2M /dev/urandom > f")
	fill()
	wantContains(t, awaitReadiness(p, http.StatusServiceUnavailable).Body, store, "is full")
	wantEqual(t, "the room", gauge(p, `toolgate_storage_room_bytes{store="`+store), 0)
	talker.Do(http.MethodPut, "/v1/sessions/new/files/f", "x").WantError(http.StatusServiceUnavailable, "store_unavailable")

	p.Admin.Post("/admin/pause", object{"key": "stranger"}).Want(http.StatusOK)
	p.Kill()
	fill()
	p.launch()
	awaitReadiness(p, http.StatusServiceUnavailable)
	p.As(strangerKey).Chat(completion(user("hello"))).WantError(http.StatusServiceUnavailable, "paused")
	fill()
	p.Admin.Post("/admin/resume", object{"key": "stranger"}).Want(http.StatusOK)
	fill()
	talker.Do(http.MethodDelete, "/v1/sessions/"+k.session(), nil).Want(http.StatusOK)
	left, _ := filepath.Glob(filepath.Join(p.DataDir, "blobs", "sessions", "*"))
	wantEqual(t, "the keys that have blobs", len(left), 0)

	empty()
	awaitReadiness(p, http.StatusOK)
	talk{via: p.As(strangerKey)}.say("$ echo back").wants("back")
}

const budgetedKeys = "keys: [{name: talker, key: " + talkerKey + ", budgets: [{tokens: 1000000000, per: day}]}, {name: stranger, key: " + strangerKey + "}]\n"

func TestAFullDiskHasAWayOut(t *testing.T) {
	t.Parallel()
	if !inOwnMounts(t) {
		return
	}
	const size = 48 << 20
	disk := smallDisk(t, size)
	p := startProxy(t, setup{Upstream: startModel(t, handyModel).URL, DataDir: filepath.Join(disk, "data"), Config: budgetedKeys})
	fillers := 0
	getOut(p, "blobs", func() {
		fillers++
		if err := os.WriteFile(filepath.Join(disk, fmt.Sprint("filler", fillers)), make([]byte, size), 0o600); !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("filling the disk gave %v", err)
		}
	}, func() { _ = os.Remove(filepath.Join(disk, "filler1")) })

	// One key alone cannot bring that about.
	status := http.StatusOK
	for n := 0; status == http.StatusOK; n++ {
		status = p.As(talkerKey).Do(http.MethodPut, fmt.Sprintf("/v1/sessions/s%d/files/f", n), noise(1<<20)).Status
	}
	wantEqual(t, "the greedy key's status", status, http.StatusRequestEntityTooLarge)
	awaitReadiness(p, http.StatusOK)
	wantEqual(t, "the other key's notices", notices(talk{via: p.As(strangerKey)}.say("$ head -c 1M /dev/urandom > f")), "")
}

func TestAFullRedisHasAWayOut(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	p := startProxy(t, setup{Upstream: startModel(t, handyModel).URL, Config: budgetedKeys + "redis: " + server.URL()})
	limit := func(bytes int) func() {
		return func() {
			if err := askRedis(t, server, "CONFIG", "SET", "maxmemory", bytes); err != nil {
				t.Fatal(err)
			}
		}
	}
	getOut(p, "redis", limit(1), limit(64<<20))
}
