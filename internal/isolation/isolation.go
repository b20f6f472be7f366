// Package isolation turns the sandbox settings into a pool: it chooses the back
// end, and keeps the host's secrets out of every sandbox's reach.
package isolation

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"toolgate/internal/config"
	"toolgate/internal/packages"
	"toolgate/sandbox"
	"toolgate/sandbox/docker"
	"toolgate/sandbox/native"
)

var errNoSandbox = errors.New("no sandbox can start, and tools never run without one")

// Open returns a pool whose back end has passed a trial run, and logs the
// warnings that come with it. It fails where no sandbox can start.
func Open(ctx context.Context, cfg *config.Config, log *slog.Logger) (*sandbox.Pool, error) {
	pool, err := Try(ctx, cfg, log)
	if err != nil {
		return nil, err
	}
	for _, warning := range pool.Info().Warnings {
		log.Warn("sandbox: " + warning)
	}
	return pool, nil
}

// Try is Open for a caller that shows the warnings itself.
func Try(ctx context.Context, cfg *config.Config, log *slog.Logger) (*sandbox.Pool, error) {
	if err := CheckMounts(cfg); err != nil {
		return nil, err
	}
	pool, err := choose(ctx, cfg, log)
	if err != nil {
		return nil, err
	}
	if err := tryMounts(ctx, pool, cfg); err != nil {
		return nil, errors.Join(err, pool.Close())
	}
	return pool, nil
}

func choose(ctx context.Context, cfg *config.Config, log *slog.Logger) (*sandbox.Pool, error) {
	s := cfg.Sandbox
	// Whoever asks for a runtime or a network must not silently get neither.
	needsDocker := s.Runtime != "" || hasNetwork(s)
	switch {
	case s.Backend == "kubernetes":
		return orExplain(openKubernetes(ctx, cfg, log))
	case s.Backend == "native" && needsDocker:
		return nil, &config.Error{Place: "sandbox.backend", Problem: "is native, but sandbox.runtime and sandbox.network need Docker; remove them, or set it to docker"}
	case s.Backend == "native":
		return orExplain(openNative(ctx, cfg, log))
	case s.Backend == "docker" || needsDocker:
		return orExplain(openDocker(ctx, cfg, log))
	}
	pool, dockerErr := openDocker(ctx, cfg, log)
	if dockerErr == nil || ctx.Err() != nil {
		return pool, dockerErr
	}
	pool, nativeErr := openNative(ctx, cfg, log)
	if nativeErr != nil {
		return nil, fmt.Errorf("%w; mend either of these:\n  docker: %w\n  native: %w", errNoSandbox, dockerErr, nativeErr)
	}
	if !errors.Is(dockerErr, docker.ErrNoEngine) {
		log.Warn("using the native sandbox, since Docker cannot be used", "error", dockerErr)
	}
	return pool, nil
}

func hasNetwork(s config.Sandbox) bool { return s.Network != "" && s.Network != "none" }

func orExplain(pool *sandbox.Pool, err error) (*sandbox.Pool, error) {
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNoSandbox, err)
	}
	return pool, nil
}

func openDocker(ctx context.Context, cfg *config.Config, log *slog.Logger) (*sandbox.Pool, error) {
	s := cfg.Sandbox
	backend, err := docker.New(ctx, docker.Options{Image: s.Image, Runtime: s.Runtime, Network: s.Network, Limits: limits(s), Log: log})
	if err != nil {
		return nil, err
	}
	return newPool(ctx, backend, cfg, log)
}

func openNative(ctx context.Context, cfg *config.Config, log *slog.Logger) (*sandbox.Pool, error) {
	var hide []string
	for _, secret := range ownSecrets(cfg) {
		hide = append(hide, secret.path)
	}
	backend, err := native.New(native.Options{Limits: limits(cfg.Sandbox), Hide: append(hide, envFiles(cfg)...), Packages: packages.Folder(cfg.DataDir)})
	if err != nil {
		return nil, err
	}
	return newPool(ctx, backend, cfg, log)
}

func newPool(ctx context.Context, backend sandbox.Backend, cfg *config.Config, log *slog.Logger) (*sandbox.Pool, error) {
	s := cfg.Sandbox
	return sandbox.NewPool(ctx, guarded{backend, cfg}, sandbox.Options{
		Size: s.PoolSize, Max: s.Max, IdleTimeout: s.IdleTimeout, BackgroundTimeout: s.BackgroundTimeout, Preload: s.Preload, Env: s.Env, Log: log,
	})
}

func limits(s config.Sandbox) sandbox.Limits {
	return sandbox.Limits{
		Memory:        int64(s.Memory),
		MemoryReserve: int64(s.MemoryReserve),
		CPUs:          s.CPUs,
		PIDs:          s.PIDs,
		Workspace:     int64(s.WorkspaceSize),
	}
}
