package sandboxenv

import (
	"os"
	"testing"

	"github.com/docker/docker/client"

	"toolgate/internal/testenv"
	"toolgate/sandbox"
	"toolgate/sandbox/docker"
)

// Image is what `scripts/docker-engine image` makes: bash, git and Python.
const Image = "toolgate-test:base"

// Engine returns a client of the engine at DOCKER_HOST, which has Image. Tests
// look for no other engine, so they never touch one that was not meant for them.
func Engine(t testing.TB) *client.Client {
	t.Helper()
	host := os.Getenv("DOCKER_HOST")
	if host == "" {
		testenv.Missing(t, "this test needs DOCKER_HOST; see scripts/docker-engine")
	}
	engine := dial(t, host)
	if _, err := engine.ImageInspect(t.Context(), Image); err != nil {
		testenv.Missing(t, "this test needs the image %s; see scripts/docker-engine: %v", Image, err)
	}
	return engine
}

func dial(t testing.TB, host string) *client.Client {
	t.Helper()
	engine, err := client.NewClientWithOpts(client.WithHost(host), client.WithAPIVersionNegotiation())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { engine.Close() })
	return engine
}

// Docker returns the Docker back end, for the caller or its pool to close. The
// runtime is empty for the engine's default, or runsc for gVisor.
func Docker(t testing.TB, runtime string, limits sandbox.Limits) sandbox.Backend {
	t.Helper()
	engine := Engine(t)
	if info, err := engine.Info(t.Context()); runtime != "" && err == nil && info.Runtimes[runtime].Path == "" {
		testenv.Missing(t, "this test needs an engine with the runtime %s", runtime)
	}
	backend, err := docker.New(t.Context(), docker.Options{Host: engine.DaemonHost(), Image: Image, Runtime: runtime, Limits: limits})
	if err != nil {
		t.Fatal(err)
	}
	return backend
}
