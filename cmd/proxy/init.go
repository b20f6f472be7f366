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

	OpenWebUI bool `name:"open-webui" help:"Also set up Open WebUI, for docker compose to start beside the proxy."`
}

func (initCmd) Help() string {
	return `It writes toolgate.yaml, which holds no secrets, and .env, which only you may read. A file that exists is left as it is.

Examples:

  toolgate init && docker compose up -d
  toolgate init --open-webui && docker compose up -d
  toolgate init && set -a && . ./.env && toolgate --config toolgate.yaml`
}

const nextSteps = `
Clients use TEAM_KEY from .env as their API key. In that folder, start with either:

  docker compose up -d
  set -a && . ./.env && toolgate --config toolgate.yaml
`

// These go at the ends of toolgate.yaml, whose last setting is the list of keys, of .env, and of nextSteps.
const (
	openWebUIKey = `  - name: open-webui
    key: ${OPEN_WEBUI_KEY}
    profile: chat
    file_sources:
      - {kind: open-webui, url: "http://open-webui:8080", email: "${OPEN_WEBUI_EMAIL}", password: "${OPEN_WEBUI_PASSWORD}"}
    budgets:
      - {requests: 120, per: minute, each: user}
`
	openWebUIEnv = `
# Open WebUI: its key for the proxy, and its first admin, as whom the proxy fetches attached files.
COMPOSE_PROFILES=open-webui
OPEN_WEBUI_KEY=tg-%s
OPEN_WEBUI_EMAIL=admin@example.com
OPEN_WEBUI_PASSWORD=%s
`
	openWebUISteps = `
With compose, Open WebUI is at http://127.0.0.1:8080. Sign in with OPEN_WEBUI_EMAIL and OPEN_WEBUI_PASSWORD from .env.
`
)

func (c initCmd) Run() error {
	if err := os.MkdirAll(c.Dir, 0o755); err != nil {
		return err
	}
	settings, env, next := configs.Starter, freshEnv(), nextSteps
	if c.OpenWebUI {
		settings, env, next = settings+openWebUIKey, env+fmt.Sprintf(openWebUIEnv, rand.Text(), rand.Text()), next+openWebUISteps
	}
	// The config must be readable by the container's user.
	if err := writeNew(filepath.Join(c.Dir, "toolgate.yaml"), settings, 0o644); err != nil {
		return err
	}
	if err := writeNew(filepath.Join(c.Dir, ".env"), env, 0o600); err != nil {
		return err
	}
	_, err := fmt.Print(next)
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
