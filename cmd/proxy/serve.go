package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"toolgate/internal/app"
)

type serveCmd struct{ serveFlags }

func (serveCmd) Help() string {
	return `SIGHUP reloads keys, profiles, models and upstreams. SIGTERM or Ctrl-C lets running requests finish; a second one ends them.

Examples:

  toolgate --upstream http://localhost:11434/v1
  OPENAI_API_KEY=sk-... toolgate
  toolgate serve --config toolgate.yaml`
}

func (c serveCmd) Run(ctx context.Context) (err error) {
	// Signals that come during start-up wait here, so that nothing is left half made.
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGHUP, syscall.SIGTERM, os.Interrupt)
	defer signal.Stop(signals)

	cfg, err := c.settingsAsGiven()
	if err != nil {
		return err
	}
	proxy, err := app.Open(ctx, cfg, version(), os.Stderr)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, proxy.Close()) }()
	defer paceCollector()()
	proxy.PrintBanner(os.Stdout)

	abandoned, abandon := context.WithCancel(ctx)
	defer abandon()
	stopped, stop := context.WithCancel(abandoned)
	defer stop()
	served := make(chan error, 1)
	go func() { served <- proxy.Serve(stopped, abandoned) }()

	for {
		select {
		case err := <-served:
			return err
		case sig := <-signals:
			switch {
			case sig == syscall.SIGHUP:
				c.reload(ctx, proxy)
			case stopped.Err() == nil:
				proxy.Log().Info("stopping once running requests have finished; signal again to end them now")
				stop()
			default:
				abandon()
			}
		}
	}
}

func (c serveCmd) reload(ctx context.Context, proxy *app.App) {
	cfg, err := c.settingsAsGiven()
	if err == nil {
		err = proxy.Reload(ctx, cfg)
	}
	if err != nil {
		proxy.Log().Error("the settings were not reloaded, and the old ones stay in force", "error", err)
		return
	}
	proxy.Log().Info("reloaded keys, profiles, models and upstreams")
}
