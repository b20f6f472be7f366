package e2e

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"

	"toolgate/internal/testenv"
)

const adminToken = "e2e-admin-token-0123456789abcdef"

// program is the path of the built proxy. E2E_PROGRAM names one that is built already.
var program = os.Getenv("E2E_PROGRAM")

// raceDetector says that the tests have it, and so the program gets it too.
var raceDetector bool

func TestMain(m *testing.M) {
	if err := buildAndRun(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func buildAndRun(m *testing.M) error {
	if program == "" {
		dir, err := os.MkdirTemp("", "toolgate-e2e-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		// Some tests run the program as another user.
		if err := os.Chmod(dir, 0o755); err != nil {
			return err
		}
		program = filepath.Join(dir, "toolgate")
		if out, err := exec.Command("go", "build", fmt.Sprint("-race=", raceDetector), "-o", program, "../cmd/proxy").CombinedOutput(); err != nil {
			return fmt.Errorf("building the proxy: %w\n%s", err, out)
		}
	}
	m.Run()
	return nil
}

// setup describes one proxy process.
type setup struct {
	Upstream string          // base URL; leave it empty when Config has upstreams
	Config   string          // YAML; the listeners, admin token and data folder are set here
	Env      []string        // all that it inherits besides PATH and HOME
	DataDir  string          // default: a new one
	Backend  string          // default: native
	Prepare  func(*exec.Cmd) // last changes before each start
}

// proxy is a running proxy process. Its log is shown if the test fails.
type proxy struct {
	client // anonymous, on the API listener

	Admin      client
	DataDir    string
	ConfigFile string

	setup setup
	cmd   *exec.Cmd
	ended chan struct{}
	log   lockedBuffer
}

// startProxy starts the program and waits until it is ready.
func startProxy(t testing.TB, s setup) *proxy {
	t.Helper()
	p := newProxy(t, s)
	p.Start()
	return p
}

// newProxy prepares a proxy without starting it.
func newProxy(t testing.TB, s setup) *proxy {
	t.Helper()
	if runtime.GOOS != "linux" {
		testenv.Missing(t, "the end-to-end tests need Linux")
	}
	dir := t.TempDir()
	p := &proxy{
		client:     client{t: t, URL: "http://" + testenv.FreeAddr(t)},
		Admin:      client{t: t, URL: "http://" + testenv.FreeAddr(t)}.As(adminToken),
		DataDir:    cmp.Or(s.DataDir, filepath.Join(dir, "data")),
		ConfigFile: filepath.Join(dir, "toolgate.yaml"),
		setup:      s,
	}
	p.WriteConfig(s.Config)
	t.Cleanup(func() {
		p.Stop()
		if _, race, found := strings.Cut(p.Log(), "WARNING: DATA RACE"); found {
			t.Errorf("the proxy has a data race:%s", race)
		}
		if t.Failed() {
			t.Logf("log of the proxy at %s:\n%s", p.URL, lastLines(p.Log(), 60))
		}
	})
	return p
}

// WriteConfig replaces the config file.
func (p *proxy) WriteConfig(yaml string) {
	p.t.Helper()
	if err := os.WriteFile(p.ConfigFile, []byte(yaml), 0o600); err != nil {
		p.t.Fatal(err)
	}
}

// Command prepares the program with this proxy's settings in its environment.
func (p *proxy) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = filepath.Dir(p.ConfigFile)
	cmd.Env = append([]string{
		"PATH=" + os.Getenv("PATH"),
		"HOME=" + os.Getenv("HOME"),
		"GORACE=atexit_sleep_ms=0",
		"TOOLGATE_LISTEN=" + strings.TrimPrefix(p.URL, "http://"),
		"TOOLGATE_DATA_DIR=" + p.DataDir,
		"TOOLGATE_ADMIN__LISTEN=" + strings.TrimPrefix(p.Admin.URL, "http://"),
		"TOOLGATE_ADMIN__TOKEN=" + adminToken,
		"TOOLGATE_SANDBOX__BACKEND=" + cmp.Or(p.setup.Backend, "native"),
	}, p.setup.Env...)
	return cmd
}

// Run runs another of the program's commands to its end, and returns all its output and its exit status.
func (p *proxy) Run(args ...string) (string, int) {
	p.t.Helper()
	cmd := p.Command(args...)
	out, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		p.t.Fatal(err)
	}
	return string(out), cmd.ProcessState.ExitCode()
}

// Start starts the process, again if it was stopped, on the same addresses and data.
func (p *proxy) Start() {
	p.t.Helper()
	p.launch()
	testenv.Eventually(p.t, "the proxy to be ready", func() bool { return p.Ended() || p.ready() })
	switch {
	case p.Ended() && strings.Contains(p.Log(), "no sandbox can start"):
		testenv.Missing(p.t, "this test needs a sandbox:\n%s", p.Log())
	case p.Ended():
		p.t.Fatalf("the proxy did not start:\n%s", p.Log())
	}
}

// launch starts the process, and does not wait for it.
func (p *proxy) launch() {
	p.t.Helper()
	args := []string{"serve", "--config", p.ConfigFile}
	if p.setup.Upstream != "" {
		args = append(args, "--upstream", p.setup.Upstream)
	}
	cmd, ended := p.Command(args...), make(chan struct{})
	cmd.Stdout, cmd.Stderr = &p.log, &p.log
	if p.setup.Prepare != nil {
		p.setup.Prepare(cmd)
	}
	if err := cmd.Start(); err != nil {
		p.t.Fatal(err)
	}
	p.cmd, p.ended = cmd, ended
	go func() {
		_ = cmd.Wait()
		close(ended)
	}()
}

func (p *proxy) ready() bool {
	resp, err := p.Try(p.t.Context(), http.MethodGet, "/readyz", nil)
	return err == nil && resp.Status == http.StatusOK
}

// Ended reports whether the process is gone.
func (p *proxy) Ended() bool {
	select {
	case <-p.ended:
		return true
	default:
		return p.cmd == nil
	}
}

// Signal sends a signal to the process.
func (p *proxy) Signal(sig syscall.Signal) {
	if !p.Ended() {
		_ = p.cmd.Process.Signal(sig)
	}
}

// Stop ends the process in good order. The second signal gives up on running requests.
func (p *proxy) Stop() {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	p.Signal(syscall.SIGINT)
	defer p.Kill()
	testenv.Eventually(p.t, "the proxy to stop", p.Ended)
}

// Kill ends the process without warning.
func (p *proxy) Kill() {
	p.Signal(syscall.SIGKILL)
	if p.cmd != nil {
		<-p.ended
	}
}

// Pid is the id of the running process.
func (p *proxy) Pid() int { return p.cmd.Process.Pid }

// Log is all that the process has printed.
func (p *proxy) Log() string { return p.log.String() }

type lockedBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}

func lastLines(text string, n int) string {
	lines := strings.SplitAfter(text, "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "")
}
