package main

import (
	"context"
	"fmt"
	"os"

	"toolgate/internal/config"
	"toolgate/internal/doctor"
)

type doctorCmd struct{ serveFlags }

func (doctorCmd) Help() string {
	return `Give it the flags and the environment that serve gets; variables that are not set come from the .env beside the config. It spends no money, and is safe beside a running proxy. The exit status is 2 for a fault in the settings, 1 for any other, and 0 if there are at most warnings.

Examples:

  toolgate doctor
  toolgate doctor --config toolgate.yaml
  sudo -u toolgate toolgate doctor --config /etc/toolgate/toolgate.yaml --data-dir /var/lib/toolgate
  docker compose exec toolgate toolgate doctor`
}

func (c doctorCmd) Run(ctx context.Context) error {
	ctx, stop := untilSignal(ctx)
	defer stop()
	adopted, _ := c.adoptEnvFile() // a failure shows in settings, if it matters
	if adopted > 0 {
		fmt.Printf("Taking %d variables from %s, as the packaged service does; `serve` itself must be given them.\n", adopted, config.EnvFile(c.Config))
	}
	cfg, err := c.settings()
	if err != nil {
		return err
	}
	return doctor.Examine(ctx, cfg, os.Stdout, progressLog())
}
