package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"toolgate/internal/config"
	"toolgate/internal/isolation"
	"toolgate/sandbox"
)

type sandboxCmd struct {
	Exec    sandboxExecCmd    `cmd:"" help:"Run one command in a new sandbox."`
	Install sandboxInstallCmd `cmd:"" help:"Install Python packages for all sandboxes."`
	Status  sandboxStatusCmd  `cmd:"" help:"Show the pool of a running proxy."`
}

type sandboxExecCmd struct {
	dataFlags
	Timeout time.Duration `default:"2m" help:"When to end the command."`
	Command []string      `arg:"" passthrough:"partial" help:"A shell command. Several words are joined by spaces."`
}

func (sandboxExecCmd) Help() string {
	return `The sandbox is what a model would get with these settings, with an empty workspace. No proxy need be running, and the shell policy does not apply. The exit status is 1 if the command fails.

Examples:

  toolgate sandbox exec 'id; ls /; python3 --version'
  toolgate sandbox exec --config toolgate.yaml python3 -m pip list`
}

func (c sandboxExecCmd) Run(ctx context.Context) (err error) {
	ctx, stop := untilSignal(ctx)
	defer stop()
	cfg, err := c.settings()
	if err != nil {
		return err
	}
	cfg.Sandbox.PoolSize = 0
	pool, err := isolation.Open(ctx, cfg, progressLog())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, pool.Close()) }()

	sb, _, err := pool.Acquire(ctx, sandbox.Claim{Session: "exec"})
	if err != nil {
		return err
	}
	if c.Command[0] == "--" {
		c.Command = c.Command[1:]
	}
	out, err := sb.Run(ctx, sandbox.Command{Script: strings.Join(c.Command, " "), Timeout: c.Timeout, MaxOutput: int(2 * config.MiB)})
	if err != nil {
		return err
	}
	if _, err := io.WriteString(os.Stdout, out.Text); err != nil {
		return err
	}
	return c.failure(out)
}

func (c sandboxExecCmd) failure(out sandbox.Output) error {
	switch {
	case out.TimedOut:
		return fmt.Errorf("the command was ended after %s; allow more with --timeout", c.Timeout)
	case out.Limit != "":
		return fmt.Errorf("the command ran into the limit sandbox.%s", out.Limit)
	case out.ExitStatus != 0:
		return fmt.Errorf("the command exited with status %d", out.ExitStatus)
	}
	return nil
}

type sandboxStatusCmd struct {
	adminFlags
	JSON bool `help:"Print JSON."`
}

func (sandboxStatusCmd) Help() string {
	return `Examples:

  toolgate sandbox status
  toolgate sandbox status --config toolgate.yaml --json`
}

func (c sandboxStatusCmd) Run(ctx context.Context) error {
	client, err := c.client()
	if err != nil {
		return err
	}
	pool, err := client.Sandboxes(ctx)
	if err != nil {
		return err
	}
	if c.JSON {
		return json.NewEncoder(os.Stdout).Encode(pool)
	}
	fmt.Printf("backend    %s (%s; limits by %s)\n", pool.Backend, pool.Isolation, pool.LimitedBy)
	fmt.Printf("sandboxes  %d warm, %d busy, %d idle, %d starting, %d stopping; at most %d\n",
		pool.Warm, pool.Busy, pool.Idle, pool.Starting, pool.Stopping, pool.Max)
	fmt.Printf("queued     %d\n", pool.Queued)
	for _, warning := range pool.Warnings {
		fmt.Println("warning   ", warning)
	}
	return nil
}
