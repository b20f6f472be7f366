package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"toolgate/internal/config"
	"toolgate/internal/doctor"
)

type doctorCmd struct {
	configFlag
	Upstream string `placeholder:"URL" help:"As for serve."`
	Listen   string `placeholder:"ADDR" help:"As for serve."`
	DataDir  string `placeholder:"DIR" help:"As for serve."`
}

func (doctorCmd) Help() string {
	return `Give it the flags and the environment that serve gets; variables that are not set come from the .env beside the config. It spends no money, and is safe beside a running proxy. The exit status is 2 for a fault in the settings, 1 for any other, and 0 if there are at most warnings.

Examples:

  toolgate doctor
  toolgate doctor --config toolgate.yaml
  sudo -u toolgate toolgate doctor --config /etc/toolgate/toolgate.yaml --data-dir /var/lib/toolgate
  docker compose exec toolgate toolgate doctor`
}

func (c doctorCmd) Run(ctx context.Context) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	if adopted, _ := c.adoptEnvFile(); adopted > 0 { // a failure shows in load, if it matters
		fmt.Printf("Taking %d variables from %s, as the packaged service does; `serve` itself must be given them.\n", adopted, c.envFile())
	}
	cfg, err := c.load(config.Flags{Upstream: c.Upstream, Listen: c.Listen, DataDir: c.DataDir})
	if err != nil {
		return err
	}
	return doctor.Examine(ctx, cfg, os.Stdout, slog.New(slog.NewTextHandler(os.Stderr, nil)))
}
