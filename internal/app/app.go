// Package app puts the proxy together from its parts, and runs it.
package app

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync/atomic"

	"toolgate/internal/activity"
	"toolgate/internal/capacity"
	"toolgate/internal/config"
	"toolgate/internal/control"
	"toolgate/internal/event"
	"toolgate/internal/front"
	"toolgate/internal/front/completions"
	"toolgate/internal/front/files"
	"toolgate/internal/front/messages"
	"toolgate/internal/front/responses"
	"toolgate/internal/isolation"
	"toolgate/internal/keys"
	"toolgate/internal/logging"
	"toolgate/internal/metrics"
	"toolgate/internal/object"
	"toolgate/internal/prices"
	"toolgate/internal/secret"
	"toolgate/internal/session"
	"toolgate/internal/tools"
	"toolgate/internal/upstream"
	"toolgate/proxy"
	"toolgate/sandbox"
)

// An App is one running proxy.
type App struct {
	version string
	config  atomic.Pointer[config.Config]
	masker  *secret.Masker
	secrets []string // beyond those of the config
	log     *slog.Logger

	stores   *Stores
	guard    *capacity.Guard
	objects  *object.Store
	pool     *sandbox.Pool
	tools    *tools.Tools
	keys     *keys.Registry
	prices   *prices.Prices
	control  *control.Control
	events   event.Sinks
	metrics  *metrics.Metrics
	activity *activity.Board
	sessions *session.Sessions
	router   *upstream.Router
	api      *proxy.Server

	listeners
	closers
}

// Open builds a proxy that listens, and answers once Serve is called. The caller must Close it.
func Open(ctx context.Context, cfg *config.Config, version string, logTo io.Writer) (*App, error) {
	if err := Check(cfg); err != nil {
		return nil, err
	}
	a := &App{version: version, masker: secret.NewMasker(cfg.Secrets())}
	a.config.Store(cfg)
	a.log = logging.New(logTo, cfg.Log, a.masker)

	for _, step := range []func(context.Context, *config.Config) error{
		a.listen, a.openStores, a.openSandboxes, a.openTools, a.openKeys, a.openControl, a.openPrices,
		a.openGuard, a.openObjects, a.openTrail, a.observe, a.openSessions, a.openAPI, a.openAdmin, a.noteStart,
	} {
		if err := step(ctx, cfg); err != nil {
			return nil, errors.Join(err, a.Close())
		}
	}
	return a, nil
}

// Log is the proxy's logger.
func (a *App) Log() *slog.Logger { return a.log }

func (a *App) openSandboxes(ctx context.Context, cfg *config.Config) (err error) {
	if a.pool, err = isolation.Open(ctx, cfg, a.log); err != nil {
		return fmt.Errorf("no sandbox can start, and tools never run outside one: %w", err)
	}
	a.onClose(a.pool.Close)
	return nil
}

func (a *App) openTools(_ context.Context, cfg *config.Config) (err error) {
	a.tools, err = tools.New(tools.Options{Config: cfg, Store: a.stores.Records, Programs: a.pool.Programs(), Version: a.version, Log: a.log})
	if err != nil {
		return misconfigured(err)
	}
	a.onStop(a.tools.Close)
	return nil
}

func (a *App) openKeys(ctx context.Context, cfg *config.Config) (err error) {
	if a.keys, err = keys.New(ctx, a.stores.Records, cfg); err != nil {
		return err
	}
	a.onStop(a.keys.Close)
	a.keys.Vet = a.vet
	return nil
}

func (a *App) openControl(ctx context.Context, _ *config.Config) (err error) {
	if a.control, err = control.New(ctx, a.stores.Records); err != nil {
		return err
	}
	a.onStop(a.control.Close)
	return nil
}

func (a *App) openPrices(ctx context.Context, cfg *config.Config) error {
	a.prices = prices.New(a.stores.Records, cfg)
	if err := a.prices.Refresh(ctx); err != nil {
		return err
	}
	a.onStop(a.prices.Watch(ctx, a.log))
	return nil
}

// keyNamed returns the key under whose settings a name works, or nil.
func (a *App) keyNamed(name string) *config.Key {
	if open := a.keys.OpenKey(); open != nil {
		return open
	}
	return a.keys.Lookup(name)
}

func (a *App) logLevelOf(name string) string {
	key := a.keyNamed(name)
	if key == nil {
		return ""
	}
	return key.Profile.LogLevel
}

func (a *App) openSessions(ctx context.Context, cfg *config.Config) (err error) {
	a.sessions, err = session.New(ctx, session.Options{
		Store: a.stores.Records, Blobs: a.stores.Blobs, Pool: a.pool, Guard: a.guard, Events: a.events,
		TTL: cfg.Sessions.TTL, Quota: int64(cfg.Sessions.Quota), Log: a.log,
	})
	if err != nil {
		return err
	}
	a.onClose(a.sessions.Close)
	a.control.OnStop(a.sessions.Halt)
	return nil
}

func (a *App) openAPI(_ context.Context, cfg *config.Config) (err error) {
	if a.router, err = upstream.New(cfg.Upstreams, upstream.Options{Log: a.log, SeesImages: cfg.SeesImages}); err != nil {
		return misconfigured(err)
	}
	a.onStop(func() { a.router.Close() })
	a.api = proxy.New(proxy.Options{
		Config: cfg, Router: a.router, Keys: a.keys, Control: a.control, Ledger: a.stores.Ledger, Prices: a.prices, Sessions: a.sessions,
		Tools: a.tools.Catalogue, Masker: a.masker, Events: a.events, Log: a.log, Health: a.health(),
		Store: a.stores.Records, Blobs: a.stores.Blobs, Objects: a.objects,
		Fronts: []front.Front{completions.Front, responses.New(a.objects), messages.New(a.objects), files.New(a.objects)},
	})
	return nil
}
