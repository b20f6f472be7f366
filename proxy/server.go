package proxy

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/labstack/echo/v4"

	"toolgate/budgets"
	"toolgate/internal/blob"
	"toolgate/internal/config"
	"toolgate/internal/control"
	"toolgate/internal/event"
	"toolgate/internal/front"
	"toolgate/internal/keys"
	"toolgate/internal/object"
	"toolgate/internal/prices"
	"toolgate/internal/run"
	"toolgate/internal/secret"
	"toolgate/internal/session"
	"toolgate/internal/socket"
	"toolgate/internal/store"
	"toolgate/internal/upstream"
	"toolgate/toolexec"
)

const (
	maxHeaderBytes = 64 << 10
	idleTimeout    = 2 * time.Minute
)

// Options are the parts that a Server is made of. All are needed.
type Options struct {
	Config   *config.Config
	Router   *upstream.Router
	Keys     *keys.Registry
	Control  *control.Control
	Ledger   *budgets.Ledger
	Prices   *prices.Prices
	Sessions *session.Sessions
	Tools    *toolexec.Catalogue
	Masker   *secret.Masker
	Events   event.Sink
	Log      *slog.Logger
	Store    store.Store
	Blobs    blob.Store
	Objects  *object.Store
	Fronts   []front.Front // the client protocols
	Health   http.Handler  // serves /healthz and /readyz
}

// Server serves the API listener.
type Server struct {
	opts     Options
	settings atomic.Pointer[front.Settings]
	load     front.Load
	runner   *run.Runner

	http     *http.Server
	handlers sync.WaitGroup
	leaving  atomic.Bool
	cancel   context.CancelCauseFunc // ends every request
}

// New returns a server that is ready to Serve.
func New(opts Options) *Server {
	base, cancel := context.WithCancelCause(context.Background())
	s := &Server{opts: opts, cancel: cancel}
	s.runner = run.NewRunner(run.Options{
		Store: opts.Store, Blobs: opts.Blobs, Objects: opts.Objects, Control: opts.Control, Ledger: opts.Ledger, Sessions: opts.Sessions,
		Tools: opts.Tools, Masker: opts.Masker, Events: opts.Events, Log: opts.Log, Prices: opts.Prices, Explain: front.Explain, Revive: s.revive,
	})
	s.Reload(opts.Config, opts.Router)
	s.http = &http.Server{
		Handler:        s.routes(),
		BaseContext:    func(net.Listener) context.Context { return base },
		ReadTimeout:    front.ReadGrace,
		IdleTimeout:    idleTimeout,
		MaxHeaderBytes: maxHeaderBytes,
		ErrorLog:       slog.NewLogLogger(opts.Log.Handler(), slog.LevelWarn),
	}
	return s
}

func (s *Server) routes() *echo.Echo {
	e := echo.New()
	unrouted := s.keyed(front.Pausable(s.forward))
	e.RouteNotFound("/*", unrouted)
	// Routes render their own errors, so only echo's word that it has none comes here.
	e.HTTPErrorHandler = func(_ error, c echo.Context) { _ = unrouted(c) }
	e.Pre(s.closeIfLeaving, s.crossOrigin)

	e.GET("/healthz", echo.WrapHandler(s.opts.Health))
	e.GET("/readyz", echo.WrapHandler(s.opts.Health))
	e.Match([]string{http.MethodGet, http.MethodHead}, session.LinkPrefix+"*", s.public(nil, s.serveLink))

	for _, f := range s.opts.Fronts {
		for _, route := range f.Routes {
			e.Add(route.Method, route.Path, s.public(&f, s.authenticated(s.orForwarded(route.Handle))))
		}
	}
	for _, prefix := range []string{"/v1", ""} {
		e.POST(prefix+"/embeddings", s.keyed(front.Pausable(s.embed)))
		e.GET(prefix+"/models", s.keyed(s.listModels))
		e.GET(prefix+"/models/*", s.keyed(s.getModel))
	}
	e.GET("/v1/budget", s.keyed(s.getBudget))
	e.GET("/v1/sessions/:id", s.keyed(s.inSession(s.getSession)))
	e.DELETE("/v1/sessions/:id", s.keyed(s.inSession(s.deleteSession)))
	e.GET("/v1/sessions/:id/files", s.keyed(s.inSession(s.listFiles)))
	e.GET("/v1/sessions/:id/files/*", s.keyed(s.inSession(s.getFile)))
	e.PUT("/v1/sessions/:id/files/*", s.keyed(front.Pausable(s.putFile)))
	e.POST("/v1/sessions/:id/rollback", s.keyed(s.inSession(s.rollBack)))
	e.POST("/v1/sessions/:id/abort", s.keyed(s.inSession(s.abort)))
	e.POST("/v1/runs/:id/abort", s.keyed(s.abortRun))
	return e
}

// Reload makes new requests use cfg and router.
func (s *Server) Reload(cfg *config.Config, router *upstream.Router) {
	s.settings.Store(&front.Settings{Config: cfg, Router: router})
}

// Serve answers requests on l until Shutdown.
func (s *Server) Serve(l net.Listener) error {
	s.runner.Watch()
	if err := s.http.Serve(socket.Listener(l)); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// Leave has each answer from now on end its connection. Clients then connect
// to other replicas, and Shutdown closes no connection that is about to be used.
func (s *Server) Leave() { s.leaving.Store(true) }

func (s *Server) closeIfLeaving(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if s.leaving.Load() {
			c.Response().Header().Set("Connection", "close")
		}
		return next(c)
	}
}

// Shutdown stops listening, lets running requests finish, and hands background
// runs on. What is still running when ctx ends is told so, and is charged for
// what it used.
func (s *Server) Shutdown(ctx context.Context) {
	var background sync.WaitGroup
	background.Go(s.runner.Drain)
	defer s.runner.Close()
	defer context.AfterFunc(ctx, s.runner.Close)()
	defer background.Wait()

	if s.http.Shutdown(ctx) != nil {
		s.runner.Close()
		s.cancel(run.ErrShuttingDown)
		farewell, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		_ = s.http.Shutdown(farewell)
		_ = s.http.Close()
	}
	s.handlers.Wait()
}
