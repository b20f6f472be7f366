//go:build linux

package docker_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/volume"
	"golang.org/x/sys/unix"

	"toolgate/internal/testenv"
	"toolgate/internal/testenv/sandboxenv"
	"toolgate/sandbox"
	"toolgate/sandbox/docker"
)

// The steps share an engine of their own, and an image that has only a shell.
func TestLifeOfAnEngine(t *testing.T) {
	t.Parallel()
	engine := sandboxenv.StartEngine(t)
	var log bytes.Buffer
	options := docker.Options{Host: engine.DaemonHost(), Limits: sandboxenv.Limits, Log: slog.New(slog.NewTextHandler(&log, nil))}
	registry := serveShellImage(t, engine)
	open := func(t *testing.T) sandbox.Backend {
		backend, err := docker.New(t.Context(), options)
		must(t, err)
		return backend
	}

	t.Run("an unknown image is explained", func(t *testing.T) {
		options.Image = registry + "/typo"
		_, err := docker.New(t.Context(), options)
		refused(t, err, "check its name")
	})
	options.Image = registry + "/shell"

	t.Run("a shell is enough, and is pulled", func(t *testing.T) {
		pool := sandboxenv.PoolOn(t, open(t), sandbox.Options{})
		got := sandboxenv.Run(t, sandboxenv.Acquire(t, pool, claim), `echo $FROM_IMAGE; { echo > /data/file; } 2>/dev/null || echo read-only`)
		if got != "yes\nread-only" || slices.Contains(pool.Programs(), "python3") || !strings.Contains(log.String(), "pulled") {
			t.Errorf("output %q, programs %v, log:\n%s", got, pool.Programs(), &log)
		}
	})

	t.Run("leftovers are swept, and a neighbour's spared", func(t *testing.T) {
		var want []string
		for _, state := range []string{"created", "running", "paused", "exited"} {
			leave(t, engine, options.Image, docker.DeadOwner(t), state)
			want = append(want, leave(t, engine, options.Image, docker.Neighbour(), state))
		}
		want = append(want, leave(t, engine, options.Image, nil, "exited"))
		must(t, open(t).Close())
		got := containers(t, engine)
		if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			t.Errorf("left %v, want %v", got, want)
		}
		for _, id := range got {
			must(t, engine.ContainerRemove(t.Context(), id, container.RemoveOptions{Force: true, RemoveVolumes: true}))
		}
	})

	t.Run("the pool outlives a restart", func(t *testing.T) {
		pool := sandboxenv.PoolOn(t, open(t), sandbox.Options{Size: 1})
		sb := sandboxenv.Acquire(t, pool, claim)
		testenv.Eventually(t, "a warm sandbox", func() bool { return pool.Stats().Warm == 1 })
		engine.Stop()
		if _, _, err := pool.Acquire(t.Context(), sandbox.Claim{Session: "meanwhile"}); err == nil {
			t.Error("got a sandbox without an engine")
		}
		engine.Start()
		expectReplacement(t, pool, sb, "stopped")
		testenv.Eventually(t, "the pool to refill", func() bool { return pool.Stats().Warm == 1 })
	})

	if volumes, err := engine.VolumeList(t.Context(), volume.ListOptions{}); err != nil || len(volumes.Volumes)+len(containers(t, engine)) > 0 {
		t.Errorf("left behind: %v and %v (%v)", volumes.Volumes, containers(t, engine), err)
	}
}

func containers(t *testing.T, engine *sandboxenv.PrivateEngine) (ids []string) {
	all, err := engine.ContainerList(t.Context(), container.ListOptions{All: true})
	must(t, err)
	for _, c := range all {
		ids = append(ids, c.ID)
	}
	slices.Sort(ids)
	return ids
}

// leave makes a container, with a volume, in a given state.
func leave(t *testing.T, engine *sandboxenv.PrivateEngine, image string, labels map[string]string, state string) string {
	ctx := t.Context()
	config := &container.Config{Image: image, Entrypoint: []string{"/bin/sh"}, OpenStdin: state != "exited", Labels: labels}
	created, err := engine.ContainerCreate(ctx, config, &container.HostConfig{NetworkMode: "none"}, nil, nil, "")
	must(t, err)
	if state != "created" {
		must(t, engine.ContainerStart(ctx, created.ID, container.StartOptions{}))
	}
	if state == "paused" {
		must(t, engine.ContainerPause(ctx, created.ID))
	}
	return created.ID
}

// serveShellImage runs a registry that has the image "shell", and returns its address.
func serveShellImage(t *testing.T, engine *sandboxenv.PrivateEngine) string {
	files := map[string][]byte{"v2": nil}
	add := func(content []byte) (digest string) {
		digest = fmt.Sprintf("sha256:%x", sha256.Sum256(content))
		files[digest] = content
		return digest
	}
	layer := sandboxenv.ShellLayer(t)
	config := fmt.Appendf(nil, `{"os": "linux", "architecture": %q, "rootfs": {"type": "layers", "diff_ids": [%q]},
		"config": {"Env": ["FROM_IMAGE=yes"], "Entrypoint": ["/missing"], "Cmd": ["argument"], "Volumes": {"/data": {}}}}`, runtime.GOARCH, add(layer))
	const kind = "application/vnd.oci.image."
	files["latest"] = fmt.Appendf(nil, `{"schemaVersion": 2, "mediaType": "%smanifest.v1+json",
		"config": {"mediaType": "%[1]sconfig.v1+json", "digest": %q, "size": %d},
		"layers": [{"mediaType": "%[1]slayer.v1.tar", "digest": %[4]q, "size": %d}]}`, kind, add(config), len(config), add(layer), len(layer))
	add(files["latest"])

	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		content, ok := files[path.Base(r.URL.Path)]
		if !ok || strings.Contains(r.URL.Path, "typo") {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", kind+"manifest.v1+json")
		w.Header().Set("Content-Length", fmt.Sprint(len(content)))
		_, _ = w.Write(content)
	})}
	listener := listenBeside(t, engine)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
	return listener.Addr().String()
}

// listenBeside listens on loopback in the engine's own network namespace.
func listenBeside(t *testing.T, engine *sandboxenv.PrivateEngine) (listener net.Listener) {
	pid, err := os.ReadFile(engine.Dir + "/pid")
	must(t, err)
	namespace, err := os.Open("/proc/" + strings.TrimSpace(string(pid)) + "/ns/net")
	must(t, err)
	defer namespace.Close()
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // for good, so that the thread ends with the goroutine
		err := unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET)
		if err == nil {
			listener, err = net.Listen("tcp", "127.0.0.1:0")
		}
		done <- err
	}()
	must(t, <-done)
	return listener
}
