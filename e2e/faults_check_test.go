//go:build linux

package e2e

import (
	"context"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/volume"
	"github.com/tidwall/gjson"

	"toolgate/internal/testenv"
)

func (f *storm) checkOldTurns() {
	calm, cancel := context.WithCancel(f.t.Context())
	cancel()
	w := &worker{storm: f, id: 99, rng: rand.New(rand.NewPCG(*faultsSeed, 99))}
	for _, th := range f.kept {
		w.insist(calm, th)
		f.count("old turns continued afterwards", 1)
	}
}

func (f *storm) checkBudgets() {
	awaitSettled(f.replicas[0].As(talkerKey))
	for user, billed := range f.billed {
		spent := awaitSettled(f.replicas[0].As(payerKey).With("X-Toolgate-User", user))
		if billed > spent || spent > userLimit {
			f.t.Errorf("%s got answers for %d, is charged %d, and may spend %d", user, billed, spent, userLimit)
		}
	}
	if f.counts["budgets used up"] == 0 {
		f.t.Error("no budget was used up, so none was put to the test")
	}
}

// checkNothingLeaked ends with the replicas stopped.
func (f *storm) checkNothingLeaked() {
	t, admin := f.t, f.replicas[0].Admin
	testenv.Eventually(t, "every claim to end", func() bool { return admin.Get("/admin/sessions?live=true").Get("data.#").Raw == "0" })
	for _, p := range f.replicas {
		testenv.Eventually(t, "every sandbox but the warm one to go, and every request to end", func() bool {
			return gauge(p, "toolgate_sandboxes") == 1 && gauge(p, `toolgate_sandboxes{state="warm"}`) == 1 && gauge(p, "toolgate_requests_in_flight") == 0
		})
		http.DefaultClient.CloseIdleConnections()
		testenv.Eventually(t, "goroutines and files to be given back", func() bool {
			return gauge(p, "go_goroutines") < 100 && gauge(p, "process_open_fds") < 100
		})
		t.Logf("%s ends with %v goroutines and %v open files", p.URL, gauge(p, "go_goroutines"), gauge(p, "process_open_fds"))
	}
	f.checkDeletingLeavesNoBlobs()

	for _, p := range f.replicas {
		p.Stop()
		for line := range strings.Lines(p.Log()) {
			if strings.Contains(line, "panic") || strings.Contains(line, "code=internal_error") {
				t.Errorf("every fault here has an error code of its own, yet: %s", line)
			}
		}
	}
	containers, err := f.engine.ContainerList(t.Context(), container.ListOptions{All: true})
	if err != nil || len(containers) > 0 {
		t.Errorf("containers are left: %+v, %v", containers, err)
	}
	volumes, err := f.engine.VolumeList(t.Context(), volume.ListOptions{})
	if err != nil || len(volumes.Volumes) > 0 {
		t.Errorf("%d volumes are left: %v", len(volumes.Volumes), err)
	}
	// A process that a replica left behind has its data folder in the environment.
	tables, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, table := range tables {
		if text, _ := os.ReadFile(table); strings.Contains(string(text), f.disk) {
			t.Errorf("a replica's process is left: %s", filepath.Dir(table))
		}
	}
}

func (f *storm) checkDeletingLeavesNoBlobs() {
	p, deleted := f.replicas[0], map[string]bool{}
	for after, more := "", true; more; more = after != "" {
		page := p.Admin.Get("/admin/sessions?key=talker&after=" + after).Want(http.StatusOK)
		for _, session := range page.Get("data").Array() {
			p.As(talkerKey).Do(http.MethodDelete, "/v1/sessions/"+session.Get("id").Str, nil).Want(http.StatusOK)
			deleted[session.Get("uid").Str] = true
		}
		after = page.Get("next").Str
	}
	f.count("sessions deleted afterwards", len(deleted))
	err := fs.WalkDir(os.DirFS(f.disk), "blobs", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			f.count("blobs left to the collector", 1)
			if slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool { return deleted[part] }) {
				f.t.Errorf("a deleted session left %s", name)
			}
		}
		return nil // the collector may be removing folders
	})
	if err != nil {
		f.t.Error(err)
	}
}

func (f *storm) checkAudit() {
	ran := map[string]bool{}
	for _, p := range f.replicas {
		if out, status := p.Run("audit", "verify", "--data-dir", p.DataDir); status != 0 {
			f.t.Errorf("the audit trail does not verify: %s", out)
		}
		for line := range strings.Lines(trailText(p)) {
			record := gjson.Parse(line)
			if record.Get("event").Str != "tool_result" || !gjson.Valid(line) {
				continue
			}
			request, call := record.Get("request").Str, record.Get("call").Str
			if ran[request+call] {
				f.t.Errorf("request %s ran call %s twice", request, call)
			}
			if f.retried[request] && record.Get("outcome").Str == "ok" {
				f.t.Errorf("request %s ran a tool, and then told its client to retry", request)
			}
			ran[request+call] = true
		}
	}
	f.count("tool calls audited", len(ran))
}

// gauge sums the series that begin with prefix.
func gauge(p *proxy, prefix string) (sum float64) {
	page, _ := p.Admin.Try(p.t.Context(), http.MethodGet, "/metrics", nil)
	for line := range strings.Lines(page.Body) {
		if fields := strings.Fields(line); strings.HasPrefix(line, prefix) {
			value, _ := strconv.ParseFloat(fields[len(fields)-1], 64)
			sum += value
		}
	}
	return sum
}

// sampleMemory returns the first replica's resident memory in MB, second by second.
func (f *storm) sampleMemory(ctx context.Context) (samples []float64) {
	for {
		select {
		case <-ctx.Done():
			return samples
		case <-time.After(time.Second):
			samples = append(samples, gauge(f.replicas[0], "process_resident_memory_bytes")/1e6)
		}
	}
}

// checkMemory compares the second fifth of a run with its last. A short run is all warming up.
func (f *storm) checkMemory(samples []float64) {
	var medians []float64
	for fifth := range slices.Chunk(samples, len(samples)/5+1) {
		slices.Sort(fifth)
		medians = append(medians, fifth[len(fifth)/2])
	}
	f.t.Log("median resident MB of the first replica, by fifths of the run:", fmt.Sprintf("%.1f", medians))
	if *faultsFor >= 5*time.Minute && medians[len(medians)-1] > medians[1]*1.15 {
		f.t.Error("its memory grows")
	}
}
