//go:build linux

package e2e

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/docker/docker/api/types/image"

	"toolgate/internal/scripted"
	"toolgate/internal/testenv"
	"toolgate/internal/testenv/sandboxenv"
)

var (
	faultsFor  = flag.Duration("faults.for", 20*time.Second, "how long the fault suite goes on breaking things; each kind breaks at least once")
	faultsSeed = flag.Uint64("faults.seed", 1, "the seed of its faults and of its load")
)

// TestFaults keeps three replicas under mixed load while their world breaks, and
// then checks what must hold regardless. The seed fixes what is done, not how it
// interleaves. The pauses here are part of the scenario; no check depends on one.
func TestFaults(t *testing.T) {
	if !inOwnMounts(t) {
		return
	}
	f := startStorm(t)
	ctx, calm := context.WithCancel(t.Context())
	var load sync.WaitGroup
	defer load.Wait()
	defer calm()
	for i := range uint64(6) {
		w := &worker{storm: f, id: i, rng: rand.New(rand.NewPCG(*faultsSeed, i+1))}
		load.Go(func() { w.run(ctx) })
	}
	var memory []float64
	load.Go(func() { memory = f.sampleMemory(ctx) })

	f.breakThings(rand.New(rand.NewPCG(*faultsSeed, 0)))
	calm()
	load.Wait()

	f.checkOldTurns()
	f.checkBudgets()
	f.checkNothingLeaked()
	f.checkAudit()
	f.checkMemory(memory)
	f.report()
}

// A storm is a fleet, all that it depends on, and what its clients have seen.
type storm struct {
	t        *testing.T
	replicas []*proxy // the first is never killed, so that its memory tells
	redis    *testenv.RedisServer
	engine   *sandboxenv.PrivateEngine
	disk     string // holds the data folders and the blobs

	mu      sync.Mutex
	counts  map[string]int
	billed  map[string]int64 // by end user of the capped key, in nano-dollars
	retried map[string]bool  // requests whose error told an SDK to send them again
	kept    []thread         // answered turns, to continue once all is calm
	resent  sync.Map         // the ids of turns that are sent again, which the model then spares
}

const (
	diskSize  = 1 << 30
	poolSize  = 8
	userLimit = 10 * fullCall
)

func startStorm(t *testing.T) *storm {
	f := &storm{t: t, engine: sandboxenv.StartEngine(t), counts: map[string]int{}, billed: map[string]int64{}, retried: map[string]bool{}}
	sandboxenv.NeedNative(t)
	f.redis, f.disk = testenv.Redis(t), smallDisk(t, diskSize)

	imported, err := f.engine.ImageImport(t.Context(), image.ImportSource{Source: bytes.NewReader(sandboxenv.ShellLayer(t)), SourceName: "-"}, "shell", image.ImportOptions{})
	if err != nil {
		t.Fatal(err)
	}
	_, _ = new(bytes.Buffer).ReadFrom(imported)
	_ = imported.Close()

	upstream := httptest.NewServer(scripted.Script(f.fickleModel))
	t.Cleanup(upstream.Close)
	config := fmt.Sprintf(`
redis: %s
blobs: file://%s/blobs
upstreams: [{name: fickle, base_url: %s/v1, timeout: 2s}]
models: [{name: scripted, input_usd_per_mtok: 1, output_usd_per_mtok: 4}]
sandbox: {image: shell, pool_size: 1, max: %d, idle_timeout: 2s}
audit: {max_file_size: 1MiB}
keys:
  - {name: talker, key: %s, tools: [terminal], budgets: [{usd: 100000, per: total}]}
  - {name: payer, key: %s, tools: [], budgets: [{usd: %v, per: total, each: user}]}`,
		f.redis.URL(), f.disk, upstream.URL, poolSize, talkerKey, payerKey, userLimit/1e9)
	for i, backend := range []string{"docker", "docker", "native"} {
		f.replicas = append(f.replicas, startProxy(t, setup{
			Config: config, Backend: backend, DataDir: filepath.Join(f.disk, fmt.Sprint("data", i)),
			Env: []string{"DOCKER_HOST=" + f.engine.DaemonHost(), "XDG_CACHE_HOME=" + os.Getenv("XDG_CACHE_HOME")},
		}))
	}
	return f
}

func (f *storm) breakThings(rng *rand.Rand) {
	pause := func() { time.Sleep(time.Duration(500+rng.IntN(2000)) * time.Millisecond) }
	type fault struct {
		name        string
		strike, end func()
	}
	var victim *proxy
	limitRedis := func(bytes int) func() {
		return func() {
			if err := askRedis(f.t, f.redis, "CONFIG", "SET", "maxmemory", bytes); err != nil {
				f.t.Error(err)
			}
		}
	}
	faults := []fault{
		{"blobs emptied", f.emptyBlobs, func() {}},
		{"greedy key", f.beGreedy, func() {}},
		{"replica killed", func() { victim = f.replicas[1+rng.IntN(2)]; victim.Kill() }, func() { victim.Start() }},
		{"Redis restarted", f.redis.Stop, f.redis.Start},
		{"Redis filled", limitRedis(1), limitRedis(0)},
		{"engine restarted", f.engine.Stop, f.engine.Start},
		{"data folder filled", f.fillDisk, func() { f.resizeDisk(diskSize) }},
	}
	end := time.Now().Add(*faultsFor)
	for n := 0; (n < len(faults) || time.Now().Before(end)) && !f.t.Failed(); n++ {
		next := faults[n%len(faults)]
		switch {
		case n < len(faults):
		case time.Until(end) > *faultsFor/2:
			next = faults[rng.IntN(len(faults))]
		default: // the blobs now stay, so that old turns have something to prove
			next = faults[1+rng.IntN(len(faults)-1)]
		}
		// Every fault meets a fleet that has come back to work by itself.
		f.awaitTurns()
		pause()
		next.strike()
		pause()
		next.end()
		f.count("fault: "+next.name, 1)
	}
}

func (f *storm) awaitTurns() {
	answered := f.count("turns answered", 0)
	testenv.Eventually(f.t, "turns to be answered", func() bool { return f.count("turns answered", 0) >= answered+10 || f.t.Failed() })
}

// emptyBlobs makes the count of "wipes" odd while it works, as beGreedy does that of "greed".
func (f *storm) emptyBlobs() {
	f.count("wipes", 1)
	defer f.count("wipes", 1)
	testenv.Eventually(f.t, "the blobs to be gone", func() bool { return os.RemoveAll(filepath.Join(f.disk, "blobs")) == nil })
}

// fillDisk shrinks the tmpfs to what is in use, which fills it without a gigabyte of ballast.
func (f *storm) fillDisk() {
	testenv.Eventually(f.t, "the disk to be full", func() bool {
		var stat syscall.Statfs_t
		return syscall.Statfs(f.disk, &stat) == nil && f.resizeDisk((stat.Blocks-stat.Bfree)*uint64(stat.Bsize))
	})
}

func (f *storm) resizeDisk(size uint64) bool {
	return syscall.Mount("", f.disk, "", syscall.MS_REMOUNT, fmt.Sprint("size=", size)) == nil
}

func (f *storm) count(what string, more int) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.counts[what] += more
	return f.counts[what]
}

func (f *storm) report() {
	var lines []string
	for what, n := range f.counts {
		if what != "wipes" && what != "greed" {
			lines = append(lines, fmt.Sprintf("%s: %d", what, n))
		}
	}
	slices.Sort(lines)
	for _, line := range lines {
		f.t.Log(line)
	}
}
