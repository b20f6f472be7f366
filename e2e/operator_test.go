package e2e

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"toolgate/internal/scripted"
	"toolgate/internal/testenv"
	"toolgate/internal/testenv/sandboxenv"
)

func greets(context.Context, *scripted.Request) scripted.Reply { return scripted.Reply{Text: "hello"} }

func TestInitWritesWhatServeAndDoctorAccept(t *testing.T) {
	t.Parallel()
	sandboxenv.NeedNative(t)
	model := startModel(t, greets)
	p := newProxy(t, setup{Upstream: model.URL})
	folder := t.TempDir()
	initIn := func(folder string) string {
		out, status := p.Run("init", folder)
		env, err := os.ReadFile(filepath.Join(folder, ".env"))
		if status != 0 || err != nil {
			t.Fatalf("status %d, %v:\n%s", status, err, out)
		}
		return string(env)
	}
	env := initIn(folder)
	wantEqual(t, ".env after a second init", initIn(folder), env)
	info, _ := os.Stat(filepath.Join(folder, ".env"))
	wantEqual(t, "the mode of .env", info.Mode().Perm(), 0o600)
	key := regexp.MustCompile(`TEAM_KEY=(.+)`).FindStringSubmatch(env)[1]
	if strings.Contains(initIn(t.TempDir()), key) {
		t.Error("two runs made the same key")
	}

	p.ConfigFile, p.setup.Env = filepath.Join(folder, "toolgate.yaml"), []string{"TEAM_KEY=" + key}
	p.Start()
	wantEqual(t, "the answer", p.As(key).Ask("hi").Want(200).Text(), "hello")

	out, status := p.Run("doctor", "--config", p.ConfigFile, "--upstream", model.URL)
	wantEqual(t, "doctor's status beside a running proxy", status, 0)
	wantContains(t, out, "ok    upstream", "ok    store     SQLite", "ok    sandbox   native", "pids 256", "unless that is the running proxy")

	out, status = p.Run("sandbox", "status", "--config", p.ConfigFile)
	wantEqual(t, "the status of sandbox status", status, 0)
	wantContains(t, out, "native", "0 busy", "at most 64")

	_, status = p.Run("health", p.URL+"/readyz")
	wantEqual(t, "the health of a running proxy", status, 0)
	p.Stop()
	_, status = p.Run("health", p.URL+"/readyz")
	wantEqual(t, "the health of a stopped proxy", status, 1)
}

func TestDoctorReportsEveryFault(t *testing.T) {
	t.Parallel()
	p := newProxy(t, setup{
		Backend: "docker",
		Config:  "redis: redis://:hunter2-hunter2@" + testenv.FreeAddr(t),
		Env:     []string{"DOCKER_HOST=unix://" + filepath.Join(t.TempDir(), "none")},
	})
	args := []string{"doctor", "--config", p.ConfigFile, "--upstream", "http://" + testenv.FreeAddr(t) + "/v1"}
	out, status := p.Run(args...)
	wantEqual(t, "the status", status, 1)
	wantContains(t, out, "FAIL  upstream", "FAIL  store", "FAIL  sandbox", "start it")
	if strings.Contains(out, "hunter2") {
		t.Errorf("it shows a password:\n%s", out)
	}

	p.WriteConfig("profiles: {default: {workspace: {mount: " + filepath.Dir(p.ConfigFile) + "}}}")
	out, status = p.Run(args...)
	wantEqual(t, "the status for a dangerous mount", status, 2)
	wantContains(t, out, "FAIL  config", "holds the data folder")
}

func TestDoctorWarnsOfARedisThatForgets(t *testing.T) {
	t.Parallel()
	sandboxenv.NeedNative(t)
	redis := testenv.Redis(t, "--maxmemory-policy", "allkeys-lru")
	p := newProxy(t, setup{Config: "redis: " + redis.URL()})
	out, status := p.Run("doctor", "--config", p.ConfigFile, "--upstream", startModel(t, greets).URL)
	wantEqual(t, "the status", status, 0)
	wantContains(t, out, "ok    store     Redis", "set its maxmemory-policy to noeviction")
}

func TestSandboxExec(t *testing.T) {
	t.Parallel()
	sandboxenv.NeedNative(t)
	p := newProxy(t, setup{Config: "sandbox: {env: {GREETING: hello}}"})
	for _, c := range []struct {
		args   []string
		status int
		want   string
	}{
		{[]string{"echo $GREETING from $PWD"}, 0, "hello from /workspace\n"},
		{[]string{"--", "id", "-un"}, 0, "sandbox\n"},
		{[]string{"exit 3"}, 1, "status 3"},
		{[]string{"--timeout", "10ms", "sleep", "999"}, 1, "allow more with --timeout"},
	} {
		out, status := p.Run(append([]string{"sandbox", "exec", "--config", p.ConfigFile}, c.args...)...)
		if status != c.status || !strings.Contains(out, c.want) {
			t.Errorf("%v: got %q with status %d, want %q with %d", c.args, out, status, c.want, c.status)
		}
	}
}
