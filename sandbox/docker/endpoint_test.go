package docker

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"
)

func TestLocate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has a named pipe in place of sockets")
	}
	home := t.TempDir()
	id := func(context string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(context))) }
	meta := func(host string) *fstest.MapFile {
		return &fstest.MapFile{Data: fmt.Appendf(nil, `{"Name":"x","Endpoints":{"docker":{"Host":%q,"SkipTLSVerify":false}}}`, host)}
	}
	err := os.CopyFS(home, fstest.MapFS{
		".docker/config.json": {Data: []byte(`{"currentContext": "desktop-linux"}`)},
		".docker/contexts/meta/" + id("desktop-linux") + "/meta.json": meta("unix:///desktop.sock"),
		".docker/contexts/meta/" + id("remote") + "/meta.json":        meta("tcp://engine.invalid:2376"),
		".docker/contexts/tls/" + id("remote") + "/docker/ca.pem":     {},
		"podman.sock": {},
	})
	if err != nil {
		t.Fatal(err)
	}
	missing, podman := filepath.Join(home, "docker.sock"), filepath.Join(home, "podman.sock")
	type env = map[string]string
	for name, c := range map[string]struct {
		env     env
		sockets []string
		want    string
	}{
		"the variable wins":   {env{"HOME": home, "DOCKER_HOST": "unix:///set.sock"}, nil, "{unix:///set.sock } <nil>"},
		"the current context": {env{"HOME": home}, []string{podman}, "{unix:///desktop.sock } <nil>"},
		"a context with TLS":  {env{"HOME": home, "DOCKER_CONTEXT": "remote"}, nil, "2376 " + filepath.Join(home, ".docker/contexts/tls", id("remote"))},
		"an unknown context":  {env{"HOME": home, "DOCKER_CONTEXT": "typo"}, []string{podman}, "docker context ls"},
		"the default context": {env{"HOME": home, "DOCKER_CONTEXT": "default"}, []string{missing, podman}, "{unix://" + podman},
		"no engine":           {nil, []string{missing}, ErrNoEngine.Error()},
	} {
		at, err := locate("", func(name string) string { return c.env[name] }, c.sockets)
		if got := fmt.Sprint(at, err); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
