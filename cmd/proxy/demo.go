package main

import (
	"context"
	"os"

	"toolgate/internal/demo"
)

type demoCmd struct{}

func (demoCmd) Help() string {
	return `It needs no model, key or config, and leaves nothing behind. Only the model is scripted: the client, the proxy and the sandbox are real.

Example:

  toolgate demo`
}

func (demoCmd) Run(ctx context.Context) error {
	ctx, stop := untilSignal(ctx)
	defer stop()
	return demo.Run(ctx, os.Stdout, version())
}
