// Command proxy is Toolgate: an OpenAI-compatible proxy that gives a model tools
// and runs them in sandboxes, under policy and budgets.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"toolgate/internal/config"
)

// The exit statuses besides 0.
const (
	exitFailed = 1
	exitUsage  = 2
)

type cli struct {
	Serve   serveCmd   `cmd:"" default:"withargs" help:"Run the proxy."`
	Demo    demoCmd    `cmd:"" help:"Watch a scripted model solve a task in a real sandbox."`
	Chat    chatCmd    `cmd:"" help:"Talk to a running proxy in the terminal."`
	Init    initCmd    `cmd:"" help:"Write a commented config, and an .env with fresh secrets."`
	Doctor  doctorCmd  `cmd:"" help:"Check the settings, upstreams, store and sandbox."`
	Sandbox sandboxCmd `cmd:"" help:"Try a sandbox, or show the pool."`
	Health  healthCmd  `cmd:"" help:"Exit with 0 if a running proxy is ready."`
	Policy  policyCmd  `cmd:"" help:"Try the shell policy."`
	Audit   auditCmd   `cmd:"" help:"Check the audit trail."`
	Keys    keysCmd    `cmd:"" help:"Manage the keys of a running proxy."`
	Prices  pricesCmd  `cmd:"" help:"Show what a model costs, or fetch the feed of prices."`
	Version versionCmd `cmd:"" help:"Print the version."`
}

func main() {
	parser := kong.Must(&cli{},
		kong.Name("toolgate"),
		kong.Description("An OpenAI-compatible proxy that gives a model tools and runs them in sandboxes, under policy and budgets."),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.BindTo(context.Background(), (*context.Context)(nil)),
	)
	command, err := parser.Parse(os.Args[1:])
	if err != nil {
		fmt.Fprintf(os.Stderr, "toolgate: %v; see toolgate --help\n", err)
		os.Exit(exitUsage)
	}
	if err := command.Run(); err != nil {
		fmt.Fprintln(os.Stderr, "toolgate:", err)
		if _, ok := errors.AsType[*config.Error](err); ok {
			os.Exit(exitUsage)
		}
		os.Exit(exitFailed)
	}
}

// untilSignal is for a command that has something to clear away when it is interrupted.
func untilSignal(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
}

// progressLog tells a person about the slow steps of a command.
func progressLog() *slog.Logger { return slog.New(slog.NewTextHandler(os.Stderr, nil)) }
