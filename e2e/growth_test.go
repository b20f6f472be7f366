//go:build linux

package e2e

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"

	"toolgate/internal/scripted"
	"toolgate/internal/testenv"
	"toolgate/internal/testenv/sandboxenv"
)

func blobBytes(p *proxy) (size int64) {
	_ = filepath.Walk(filepath.Join(p.DataDir, "blobs"), func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			size += info.Size()
		}
		return nil
	})
	return size
}

func TestAMountIsStoredOnceAndAnEditCostsLittle(t *testing.T) {
	onEachStack(t, func(t *testing.T, start starter) {
		const size = 6_888_896
		p := start(startModel(t, handyModel), "", fmt.Sprintf("profiles: {default: {workspace: {mount: %q}, policy: {mode: auto}}}", sandboxenv.Folder(t)))
		fresh := talk{via: p.As(talkerKey)}
		fresh.say("$ seq 1000000 > large; echo build > .gitignore; head -c 1M /dev/urandom > build")
		later := fresh.say("$ wc -c large").wants(fmt.Sprint(size))
		if stored := blobBytes(p); stored < size || stored > size+100_000 {
			t.Errorf("two chats stored %d bytes for a file of %d", stored, size)
		}
		later.say("$ sed -i '500000i one more line' large")
		if added := blobBytes(p) - size; added < 100_000 || added > size/3 {
			t.Errorf("one more line stored %d bytes", added)
		}
	})
}

// turnCosts holds one conversation whose every turn changes a file. For each of
// the given turns, it returns the mean of the 16 that end there: of the bytes to
// and from Redis, and of those added to the blobs.
func turnCosts(t testing.TB, turns ...int) (moved, stored []float64) {
	const window = 16
	server := testenv.Redis(t)
	client := redis.NewClient(&redis.Options{Addr: server.Addr})
	defer client.Close()
	p := startProxy(t, setup{Upstream: startModel(t, handyModel).URL,
		Config: talkerKeys + "profiles: {default: {limits: {session_tool_calls: 1000}}}\nredis: " + server.URL()})
	measure := func() (traffic, size float64) {
		stats := client.InfoMap(t.Context(), "stats")
		for _, name := range []string{"total_net_input_bytes", "total_net_output_bytes"} {
			n, _ := strconv.ParseFloat(stats.Item("Stats", name), 64)
			traffic += n
		}
		return traffic, float64(blobBytes(p))
	}
	k, said := talk{via: p.As(talkerKey)}, 0
	sayUpTo := func(turn int) {
		for ; said < turn; said++ {
			k = k.say(fmt.Sprintf("$ echo %d > n; seq 50", said))
		}
	}
	for _, turn := range turns {
		sayUpTo(turn - window)
		traffic, size := measure()
		sayUpTo(turn)
		laterTraffic, laterSize := measure()
		moved, stored = append(moved, (laterTraffic-traffic)/window), append(stored, (laterSize-size)/window)
	}
	return moved, stored
}

func TestALateTurnStoresAsLittleAsAnEarlyOne(t *testing.T) {
	t.Parallel()
	if moved, stored := turnCosts(t, 20, 100); moved[1] > 2*moved[0] || stored[1] > 2*stored[0] {
		t.Errorf("turns 20 and 100 moved %.0f bytes through Redis, and stored %.0f", moved, stored)
	}
}

func BenchmarkTurn500(b *testing.B) {
	for b.Loop() {
		moved, stored := turnCosts(b, 20, 500)
		b.ReportMetric(moved[1], "redis-B/turn")
		b.ReportMetric(stored[1], "blob-B/turn")
		b.ReportMetric(moved[1]/moved[0], "redis/turn20")
		b.ReportMetric(stored[1]/stored[0], "blob/turn20")
	}
}

func memoryOf(p *proxy, field string) (bytes float64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Pid()))
	_, rest, _ := strings.Cut(string(status), field+":")
	_, _ = fmt.Sscan(rest, &bytes)
	return bytes * 1024
}

// BenchmarkAttachments sends eight requests of 29 MiB at once, each with a PDF
// that goes to the workspace and, in both of two rounds, to the model.
func BenchmarkAttachments(b *testing.B) {
	const requests = 8
	pdf := base64.StdEncoding.EncodeToString(append([]byte("%PDF-1.7\n"), noise(29<<20*3/4)...))
	body, _ := json.Marshal(completion(user([]object{
		{"type": "text", "text": "$ wc -c uploads/*"},
		{"type": "file", "file": object{"filename": "large.pdf", "file_data": "data:application/pdf;base64," + pdf}},
	})))
	for b.Loop() {
		var arrived, sent sync.WaitGroup
		arrived.Add(requests)
		p := startProxy(b, setup{Upstream: startModel(b, func(ctx context.Context, req *scripted.Request) scripted.Reply {
			if req.Round() == 0 {
				arrived.Done()
				arrived.Wait()
			}
			return handyModel(ctx, req)
		}).URL})
		idle := memoryOf(p, "VmRSS")
		for range requests {
			sent.Go(func() {
				if resp, err := p.Try(b.Context(), http.MethodPost, chatPath, body); err != nil || !strings.Contains(resp.Text(), "uploads/large.pdf") {
					b.Errorf("got %v, %.300s", err, resp.Body)
				}
			})
		}
		sent.Wait()
		peak := memoryOf(p, "VmHWM") - idle
		b.ReportMetric(peak/(1<<20), "MiB-above-idle")
		b.ReportMetric(peak/float64(requests*len(body)), "peak/in-flight")
		p.Stop()
	}
}
