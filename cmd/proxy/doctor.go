package main

import (
	"context"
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
	return `Give it the flags and the environment that serve gets. It spends no money, and is safe beside a running proxy. The exit status is 2 for a fault in the settings, 1 for any other, and 0 if there are at most warnings.

Examples:

  toolgate doctor
  toolgate doctor --config toolgate.yaml
  docker compose exec toolgate toolgate doctor`
}

func (c doctorCmd) Run(ctx context.Context) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	cfg, err := c.load(config.Flags{Upstream: c.Upstream, Listen: c.Listen, DataDir: c.DataDir})
	if err != nil {
		return err
	}
	return doctor.Examine(ctx, cfg, os.Stdout, slog.New(slog.NewTextHandler(os.Stderr, nil)))
}
