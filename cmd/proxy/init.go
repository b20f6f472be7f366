package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"toolgate/configs"
	"toolgate/internal/isolation"
)

type initCmd struct {
	Dir string `arg:"" optional:"" default:"." help:"Where to write them (default: here)."`
}

func (initCmd) Help() string {
	return `It writes toolgate.yaml, which holds no secrets, and .env, which only you may read. A file that exists is left as it is.

Examples:

  toolgate init && docker compose up -d
  toolgate init && set -a && . ./.env && toolgate --config toolgate.yaml`
}

const nextSteps = `
Clients use TEAM_KEY from .env as their API key. In that folder, start with either:

  docker compose up -d
  set -a && . ./.env && toolgate --config toolgate.yaml
`

func (c initCmd) Run() error {
	if err := os.MkdirAll(c.Dir, 0o755); err != nil {
		return err
	}
	// The config must be readable by the container's user.
	if err := writeNew(filepath.Join(c.Dir, "toolgate.yaml"), configs.Starter, 0o644); err != nil {
		return err
	}
	if err := writeNew(filepath.Join(c.Dir, ".env"), freshEnv(), 0o600); err != nil {
		return err
	}
	_, err := fmt.Print(nextSteps)
	return err
}

func freshEnv() string {
	socket, group := isolation.EngineSocket()
	return fmt.Sprintf(`# Secrets made by toolgate init. Keep this file out of version control.
TEAM_KEY=tg-%s
ADMIN_TOKEN=%s
REDIS_PASSWORD=%s
GRAFANA_PASSWORD=%s

# Docker's socket, and the group that may use it.
DOCKER_SOCKET='%s'
DOCKER_GID=%d

# The upstream, unless toolgate.yaml names some. Set both, or neither for this machine's Ollama.
# OPENAI_BASE_URL=https://api.openai.com/v1
# OPENAI_API_KEY=
`, rand.Text(), rand.Text(), rand.Text(), rand.Text(), socket, group)
}

func writeNew(path, text string, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if errors.Is(err, fs.ErrExist) {
		fmt.Println("Kept", path+", which exists")
		return nil
	}
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	if err := errors.Join(err, file.Chmod(mode), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	fmt.Println("Wrote", path)
	return nil
}
