package isolation

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"strings"

	"toolgate/internal/config"
	"toolgate/internal/packages"
	"toolgate/sandbox"
	"toolgate/sandbox/docker"
)

// Install adds Python packages for all the sandboxes that these settings will
// start. It returns where they are kept, and all that is there now.
func Install(ctx context.Context, cfg *config.Config, request packages.Request, memory config.Size, log *slog.Logger) (place, installed string, err error) {
	if cfg.Sandbox.Backend == "kubernetes" {
		return "", "", errors.New("pods get their packages from sandbox.image; build one with `docker build --target sandbox`")
	}
	own := *cfg
	own.Sandbox.PoolSize, own.Sandbox.Env = 0, nil
	own.Sandbox.Memory, own.Sandbox.WorkspaceSize = memory, memory
	if hasNetwork(cfg.Sandbox) {
		own.Sandbox.Backend, own.Sandbox.Network = "docker", "none"
	}
	pool, err := choose(ctx, &own, log)
	if err != nil {
		return "", "", err
	}
	defer func() { err = errors.Join(err, pool.Close()) }()
	sb, _, err := pool.Acquire(ctx, sandbox.Claim{Session: "install"})
	if err != nil {
		return "", "", err
	}
	archive, installed, err := packages.Build(ctx, sb, request)
	if err != nil {
		return "", "", err
	}
	defer archive.Close()
	if pool.Info().Kind == "native" {
		place = packages.Folder(cfg.DataDir)
		return place, installed, packages.Unpack(archive, place)
	}
	layer, w := io.Pipe()
	defer layer.Close()
	go func() { w.CloseWithError(packages.Repack(archive, w, strings.TrimPrefix(sandbox.Packages, "/"))) }()
	place, err = docker.Extend(ctx, docker.Options{Image: cfg.Sandbox.Image, Log: log}, layer)
	return "the image " + place, installed, err
}
