package sandboxenv

import (
	"archive/tar"
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/docker/docker/client"

	"toolgate/internal/testenv"
)

// A PrivateEngine is one test's own, so that it may be stopped. It has no images.
type PrivateEngine struct {
	*client.Client
	Dir string
	t   testing.TB
}

// StartEngine starts an engine that lives as long as the test.
func StartEngine(t testing.TB) *PrivateEngine {
	t.Helper()
	Engine(t) // those who set up no engine for the tests want none started either
	testenv.Need(t, "dockerd")
	if os.Geteuid() != 0 {
		testenv.Missing(t, "this test needs root, to start an engine")
	}
	dir, err := os.MkdirTemp("", "engine") // t.TempDir is too long for a socket
	if err != nil {
		t.Fatal(err)
	}
	e := &PrivateEngine{Client: dial(t, "unix://"+filepath.Join(dir, "docker.sock")), Dir: dir, t: t}
	t.Cleanup(func() {
		e.Stop()
		os.RemoveAll(dir)
	})
	e.Start()
	return e
}

// Start starts a stopped engine and waits until it answers.
func (e *PrivateEngine) Start() { e.script("start") }

// Stop stops the engine and its containers.
func (e *PrivateEngine) Stop() { e.script("stop") }

func (e *PrivateEngine) script(command string) {
	script := testenv.InCheckout(e.t, "scripts/docker-engine")
	if output, err := exec.Command(script, command, e.Dir).CombinedOutput(); err != nil {
		e.t.Fatalf("docker-engine %s: %v\n%s", command, err, output)
	}
}

// ShellLayer returns the least that an image can be: a tar archive of this
// machine's /bin/sh and its libraries.
func ShellLayer(t testing.TB) []byte {
	t.Helper()
	libraries, _ := exec.Command(testenv.Need(t, "ldd"), "/bin/sh").Output() // fails if there are none
	var layer bytes.Buffer
	w := tar.NewWriter(&layer)
	for path := range strings.FieldsSeq("/bin/sh " + string(libraries)) {
		if !filepath.IsAbs(path) {
			continue
		}
		content, err := os.ReadFile(path)
		if err == nil {
			err = w.WriteHeader(&tar.Header{Name: path[1:], Mode: 0o755, Size: int64(len(content))})
		}
		if err != nil {
			t.Fatal(err)
		}
		_, _ = w.Write(content)
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return layer.Bytes()
}
