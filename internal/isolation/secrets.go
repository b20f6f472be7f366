package isolation

import (
	"net/url"
	"os"
	"os/user"
	"path/filepath"
	"slices"

	"toolgate/internal/config"
	"toolgate/sandbox/docker"
)

// credentials are where well-known programs keep secrets, below a home folder.
var credentials = []string{".ssh", ".aws", ".config/gcloud", ".docker", ".netrc", ".kube", ".gnupg"}

// A secret is a host path that no sandbox may reach.
type secret struct{ path, what string }

func ownSecrets(cfg *config.Config) []secret {
	secrets := []secret{{cfg.DataDir, "the data folder"}, {cfg.File, "the config file"}}
	if blobs, err := url.Parse(cfg.Blobs); err == nil && blobs.Scheme == "file" {
		secrets = append(secrets, secret{blobs.Path, "the blobs folder"})
	}
	return slices.DeleteFunc(secrets, func(s secret) bool { return s.path == "" })
}

// envFiles are where `init` puts secrets.
func envFiles(cfg *config.Config) []string {
	return []string{".env", config.EnvFile(cfg.File)}
}

// secretsNear lists all that a mount of the folder must keep clear of.
func secretsNear(cfg *config.Config, folder string) []secret {
	secrets := ownSecrets(cfg)
	for _, socket := range docker.Sockets() {
		secrets = append(secrets, secret{socket, "Docker's socket"})
	}
	for _, name := range credentials {
		for _, home := range homes() {
			secrets = append(secrets, secret{filepath.Join(home, name), "the credential path"})
		}
		// The folder may be, or hold, or lie in the home of someone else.
		own, _ := filepath.Glob(filepath.Join(folder, "*", name))
		for above := folder; ; above = filepath.Dir(above) {
			own = append(own, filepath.Join(above, name))
			if above == filepath.Dir(above) {
				break
			}
		}
		for _, path := range own {
			if _, err := os.Lstat(path); err == nil {
				secrets = append(secrets, secret{path, "the credential path"})
			}
		}
	}
	return secrets
}

func homes() (homes []string) {
	if home, err := os.UserHomeDir(); err == nil {
		homes = append(homes, home)
	}
	if me, err := user.Current(); err == nil && me.HomeDir != "" {
		homes = append(homes, me.HomeDir)
	}
	return homes
}
