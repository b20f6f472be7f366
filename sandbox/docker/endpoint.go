package docker

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/docker/docker/client"
)

// An endpoint is how to reach an engine.
type endpoint struct {
	host         string
	certificates string // a folder with ca.pem, cert.pem and key.pem, or empty
}

// Sockets lists the paths at which an engine's socket is or might be, the
// likeliest first. Whoever can reach one of them controls the host.
func Sockets() []string {
	sockets := usualSockets(os.Getenv)
	at, _ := locate("", os.Getenv, nil)
	if path, ok := strings.CutPrefix(at.host, "unix://"); ok {
		sockets = append([]string{path}, sockets...)
	}
	return sockets
}

func usualSockets(getenv func(string) string) []string {
	sockets := []string{"/var/run/docker.sock"}
	if folder := getenv("XDG_RUNTIME_DIR"); folder != "" {
		sockets = append(sockets, filepath.Join(folder, "docker.sock"), filepath.Join(folder, "podman", "podman.sock"))
	}
	if home := getenv("HOME"); home != "" {
		sockets = append(sockets, filepath.Join(home, ".docker", "run", "docker.sock"))
	}
	return append(sockets, "/run/podman/podman.sock")
}

// locate finds the engine that the docker command would use, or else Podman's. It dials nothing.
func locate(host string, getenv func(string) string, sockets []string) (endpoint, error) {
	if host != "" {
		return endpoint{host: host}, nil
	}
	if host := getenv("DOCKER_HOST"); host != "" {
		return endpoint{host: host, certificates: getenv("DOCKER_CERT_PATH")}, nil
	}
	folder := getenv("DOCKER_CONFIG")
	if home := cmp.Or(getenv("HOME"), getenv("USERPROFILE")); folder == "" && home != "" {
		folder = filepath.Join(home, ".docker")
	}
	if name := cmp.Or(getenv("DOCKER_CONTEXT"), currentContext(folder)); name != "" && name != "default" {
		return readContext(folder, name)
	}
	if runtime.GOOS == "windows" {
		return endpoint{host: client.DefaultDockerHost}, nil
	}
	for _, socket := range sockets {
		if exists(socket) {
			return endpoint{host: "unix://" + socket}, nil
		}
	}
	return endpoint{}, ErrNoEngine
}

func currentContext(folder string) string {
	var config struct{ CurrentContext string }
	if folder == "" || readJSON(filepath.Join(folder, "config.json"), &config) != nil {
		return ""
	}
	return config.CurrentContext
}

func readContext(folder, name string) (endpoint, error) {
	id := fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	var meta struct {
		Endpoints struct{ Docker struct{ Host string } }
	}
	if err := readJSON(filepath.Join(folder, "contexts", "meta", id, "meta.json"), &meta); err != nil {
		return endpoint{}, fmt.Errorf("cannot read the Docker context %q; see `docker context ls`: %w", name, err)
	}
	at := endpoint{host: meta.Endpoints.Docker.Host}
	if certificates := filepath.Join(folder, "contexts", "tls", id, "docker"); exists(certificates) {
		at.certificates = certificates
	}
	return at, nil
}

func (at endpoint) connect() (*client.Client, error) {
	if rest, ok := strings.CutPrefix(at.host, "ssh://"); ok {
		return nil, fmt.Errorf("ssh is not supported; forward the socket of %s with `ssh -L` and set DOCKER_HOST", rest)
	}
	options := []client.Opt{client.WithHost(at.host), client.WithAPIVersionNegotiation()}
	if at.certificates != "" {
		file := func(name string) string { return filepath.Join(at.certificates, name+".pem") }
		options = append(options, client.WithTLSClientConfig(file("ca"), file("cert"), file("key")))
	}
	return client.NewClientWithOpts(options...)
}

func readJSON(path string, into any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
