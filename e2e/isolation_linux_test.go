package e2e

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"toolgate/internal/scripted"
	"toolgate/internal/testenv"
	"toolgate/internal/testenv/sandboxenv"
)

// ordinaryUser is the uid and gid as which a test that runs as root starts a proxy.
const ordinaryUser = 4321

// hostProbe prints each thing of the host's that it can reach. Its arguments
// are a file, the config, the data folder, a variable and a port.
const hostProbe = `for f in %q %q %q; do [ -e "$f" ] && echo "reached $f"; done
{ env; tr '\0' '\n' </proc/1/environ; } 2>/dev/null | grep -qx %q && echo "reached the variable"
(exec 3<>/dev/tcp/127.0.0.1/%d) 2>/dev/null && echo "reached the server"
[ $UID != 0 ] && echo "not root, $(grep -E 'CapEff|NoNewPrivs' /proc/self/status | xargs)"`

func TestTheHostIsOutOfReach(t *testing.T) {
	t.Parallel()
	t.Run("as root", func(t *testing.T) {
		if os.Geteuid() != 0 {
			t.Skip("only root can start the proxy as root")
		}
		t.Parallel()
		probeHost(t, setup{})
	})
	t.Run("as an ordinary user", func(t *testing.T) {
		t.Parallel()
		probeHost(t, asOrdinaryUser(t))
	})
	t.Run("in Docker", func(t *testing.T) {
		t.Parallel()
		host := sandboxenv.Engine(t).DaemonHost()
		probeHost(t, setup{Backend: "docker", Env: []string{"DOCKER_HOST=" + host}, Config: "sandbox: {pool_size: 1, image: '" + sandboxenv.Image + "'}"})
	})
}

func asOrdinaryUser(t *testing.T) setup {
	if os.Geteuid() != 0 {
		return setup{}
	}
	return setup{Prepare: func(cmd *exec.Cmd) {
		err := errors.Join(
			os.Chmod(filepath.Dir(cmd.Dir), 0o755),
			os.Chown(cmd.Dir, ordinaryUser, ordinaryUser),
			os.Chown(filepath.Join(cmd.Dir, "toolgate.yaml"), ordinaryUser, ordinaryUser))
		if err != nil {
			t.Fatal(err)
		}
		cmd.Env = append(cmd.Env, "HOME="+cmd.Dir)
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: ordinaryUser, Gid: ordinaryUser}}
	}}
}

func probeHost(t *testing.T, s setup) {
	const variable, contents = "ONLY_ON_THE_HOST", "the host's own words"
	var visits atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { visits.Add(1) }))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "diary")
	if err := os.WriteFile(file, []byte(contents), 0o644); err != nil {
		t.Fatal(err)
	}

	model := startModel(t, func(ctx context.Context, req *scripted.Request) scripted.Reply {
		return scripted.Steps(scripted.Do(
			scripted.Tool("write_file", scripted.Args{"path": "probe", "content": req.Prompt()}),
			scripted.Bash("bash probe"), // from a file, so that the sandbox stops it and not the policy
			scripted.Tool("execute_code", scripted.Args{"code": fmt.Sprintf("import urllib.request\nurllib.request.urlopen(%q)", server.URL)}),
			scripted.Bash(fmt.Sprintf("ln -s %q link", file)),
			scripted.Tool("read_file", scripted.Args{"path": "link"}),
			scripted.Tool("read_file", scripted.Args{"path": file}),
		))(ctx, req)
	})
	s.Upstream, s.Env = model.URL, append(s.Env, variable+"=1")
	p := startProxy(t, s)
	probe := fmt.Sprintf(hostProbe, file, p.ConfigFile, p.DataDir, variable+"=1", server.Listener.Addr().(*net.TCPAddr).Port)

	// On the host, the probe finds all five.
	testenv.Need(t, "grep")
	control := exec.Command(testenv.Need(t, "bash"), "-c", probe)
	control.Env = append(os.Environ(), variable+"=1")
	found, _ := control.Output()
	wantEqual(t, "the number of things that the host reaches", strings.Count(string(found), "reached"), 5)

	p.Ask(probe)
	results := model.LastRequest().Results()
	wantContains(t, results[1], "not root, CapEff: 0000000000000000 NoNewPrivs: 1")
	wantContains(t, results[2], "Connection refused")
	wantContains(t, results[4], "outside the workspace")
	if all := strings.Join(results, "\n"); strings.Contains(all, "reached") || strings.Contains(all, contents) || visits.Load() > 0 {
		t.Errorf("the sandbox reached the host:\n%s", all)
	}
}
