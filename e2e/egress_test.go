package e2e

import (
	"archive/zip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"toolgate/internal/scripted"
	"toolgate/internal/testenv"
	"toolgate/internal/testenv/sandboxenv"
)

const wheelName = "greeting-1.0-py3-none-any.whl"

func writeWheel(w io.Writer) {
	archive := zip.NewWriter(w)
	for name, text := range map[string]string{
		"greeting.py":                     "TEXT = 'hello from a wheel'\n",
		"greeting-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n",
		"greeting-1.0.dist-info/WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		"greeting-1.0.dist-info/RECORD":   "",
	} {
		file, _ := archive.Create(name)
		_, _ = io.WriteString(file, text)
	}
	_ = archive.Close()
}

// packageIndex serves one wheel, and counts its requests.
func packageIndex(t *testing.T) (host string, requests *atomic.Int64) {
	requests = new(atomic.Int64)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if r.URL.Path == "/"+wheelName {
			writeWheel(w)
			return
		}
		fmt.Fprintf(w, `<!DOCTYPE html><a href="/%s">%[1]s</a>`, wheelName)
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String(), requests
}

func TestPipReachesOnlyAListedIndex(t *testing.T) {
	t.Parallel()
	for _, backend := range []string{"native", "docker"} {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			if backend == "docker" {
				sandboxenv.Engine(t)
			}
			listed, _ := packageIndex(t)
			other, reached := packageIndex(t)
			p := startProxy(t, setup{
				Upstream: startModel(t, obedient).URL, Backend: backend, Env: []string{"DOCKER_HOST=" + os.Getenv("DOCKER_HOST")},
				Config: fmt.Sprintf(`
sandbox: {image: %q, pool_size: 0}
profiles: {default: {policy: {egress: [%q], web_allow_private: [%[2]q, %q]}}}`, sandboxenv.Image, listed, other),
			})
			session := p.With("X-Toolgate-Session", "pip")
			if strings.Contains(session.Ask(`run_bash {"command": "command -v pip python3 | wc -l | grep -qx 2"}`).Text(), "exit status") {
				testenv.Missing(t, "this test needs pip in the sandbox")
			}
			install := func(host string) scripted.Args {
				return scripted.Args{"command": "pip install --index-url http://" + host + "/simple greeting"}
			}
			use := scripted.Args{"code": "import greeting\ngreeting.TEXT"}

			wantCall(session, "run_bash", install(other), "error", "A connection was refused", other)
			wantEqual(t, "requests to the unlisted index", reached.Load(), 0)
			wantCall(session, "execute_code", use, "error", "ModuleNotFoundError")
			wantCall(session, "run_bash", install(listed), "ok", "Successfully installed greeting-1.0")
			wantCall(session, "execute_code", use, "ok", "hello from a wheel")

			direct := fmt.Sprintf("import socket\nsocket.create_connection(%q.split(':'))", listed)
			wantCall(session, "execute_code", scripted.Args{"code": direct}, "error", "ConnectionRefusedError")
			wantContains(t, auditText(t, p), `"host":"`+other+`","verdict":"deny"`, `"host":"`+listed+`","verdict":"allow"`)
		})
	}
}
