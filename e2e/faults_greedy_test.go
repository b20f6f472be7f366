//go:build linux

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"syscall"
	"time"

	"toolgate/internal/scripted"
	"toolgate/internal/testenv"
)

// hog keeps a sandbox for round after round, and is slow to ask for each.
func hog(ctx context.Context, req *scripted.Request) scripted.Reply {
	if req.Round() > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(1500 * time.Millisecond):
		}
	}
	return scripted.Do(scripted.Bash(fmt.Sprint("echo ", req.Round(), " >> /workspace/hog")))
}

// beGreedy has one key grab every replica's sandboxes and bytes in flight, and the
// disk, until it has been refused each. Meanwhile no other key may get a 5xx.
func (f *storm) beGreedy() {
	t := f.t
	for _, p := range f.replicas {
		testenv.Eventually(t, "the last fault to be over", func() bool { return p.ready() && gauge(p, `toolgate_sandboxes{state="warm"}`) > 0 })
	}
	name := fmt.Sprint("greedy", f.count("fault: greedy key", 0))
	key := f.replicas[0].Admin.Post("/admin/keys", object{"name": name, "tools": []string{"terminal"}}).Want(http.StatusCreated).Get("key").Str
	var disk syscall.Statfs_t
	if syscall.Statfs(f.disk, &disk) != nil || !f.resizeDisk((disk.Blocks-disk.Bfree)*uint64(disk.Bsize)*10/9+64<<20) {
		t.Fatal("the disk could not be made smaller")
	}
	f.count("greed", 1)

	ctx, relent := context.WithCancel(t.Context())
	var grabs sync.WaitGroup
	for _, p := range f.replicas {
		greedy := p.As(key)
		testenv.Eventually(t, "the key to be known", func() bool { return greedy.Get("/v1/budget").Status == http.StatusOK })
		for range poolSize + 2 {
			grabs.Go(func() {
				for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
					_, _ = greedy.Try(ctx, http.MethodPost, chatPath, with(completion(user("hog")), "stream", true))
				}
			})
		}
		testenv.Eventually(t, "the pool to be full", func() bool { return gauge(p, "toolgate_sandbox_queue_length") > 0 })
	}
	for n, status := 0, http.StatusOK; status == http.StatusOK; n++ {
		status = f.replicas[n%len(f.replicas)].As(key).Do(http.MethodPut, fmt.Sprintf("/v1/sessions/s%d/files/f", n), noise(2<<20)).Status
		f.count(fmt.Sprint("greedy uploads with status ", status), 1)
	}
	for i := range 20 * len(f.replicas) {
		if conn, err := announce(f.replicas[i%len(f.replicas)], key, 30<<20); err == nil {
			context.AfterFunc(ctx, func() { conn.Close() })
		}
	}
	f.awaitTurns()

	f.count("greed", 1)
	relent()
	grabs.Wait()
	f.replicas[0].Admin.Do(http.MethodDelete, "/admin/keys/"+name+"?purge=true", nil).Want(http.StatusOK)
	f.resizeDisk(diskSize)
}
