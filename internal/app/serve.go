package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"toolgate/internal/config"
	"toolgate/internal/retry"
)

type listeners struct {
	apiListener   net.Listener
	adminListener net.Listener
	admin         http.Handler
	stopping      atomic.Bool
}

// listen comes first, so that a port in use is found before anything slow has started.
func (a *App) listen(_ context.Context, cfg *config.Config) (err error) {
	if a.apiListener, err = a.listenOn("listen", cfg.Listen); err != nil {
		return err
	}
	a.adminListener, err = a.listenOn("admin.listen", cfg.Admin.Listen)
	return err
}

func (a *App) listenOn(setting, address string) (net.Listener, error) {
	l, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; stop what uses that address, or change the setting %s", err, setting)
	}
	a.onStop(func() { _ = l.Close() })
	return l, nil
}

// Serve answers requests until stop ends. It goes on for shutdown_delay, and then lets
// running ones finish within shutdown_timeout, unless abandon ends. The admin
// listener stays open meanwhile, since those requests may wait for approvals.
func (a *App) Serve(stop, abandon context.Context) error {
	admin := &http.Server{
		Handler:     a.admin,
		ReadTimeout: 30 * time.Second,
		IdleTimeout: 2 * time.Minute,
		ErrorLog:    slog.NewLogLogger(a.log.Handler(), slog.LevelWarn),
	}
	group, stop := errgroup.WithContext(stop)
	group.Go(func() error { return a.api.Serve(a.apiListener) })
	group.Go(func() error {
		if err := admin.Serve(a.adminListener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	group.Go(func() error {
		<-stop.Done()
		a.stopping.Store(true)
		a.api.Leave()
		_ = retry.Sleep(abandon, a.config.Load().ShutdownDelay)
		grace, cancel := context.WithTimeout(abandon, a.config.Load().ShutdownTimeout)
		defer cancel()
		a.api.Shutdown(grace)
		return admin.Close()
	})
	return group.Wait()
}

func isLoopback(addr net.Addr) bool {
	tcp, ok := addr.(*net.TCPAddr)
	return ok && tcp.IP.IsLoopback()
}
