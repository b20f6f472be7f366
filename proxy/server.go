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
	"toolgate/internal/account"
	"toolgate/internal/config"
	"toolgate/internal/control"
	"toolgate/internal/event"
	"toolgate/internal/keys"
	"toolgate/internal/secret"
	"toolgate/internal/session"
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
	Sessions *session.Sessions
	Tools    *toolexec.Catalogue
	Masker   *secret.Masker
	Events   event.Sink
	Log      *slog.Logger
	Health   http.Handler // serves /healthz and /readyz
}

// Server serves the API listener.
type Server struct {
	opts     Options
	settings atomic.Pointer[settings]
	load     load

	http     *http.Server
	handlers sync.WaitGroup
	cancel   context.CancelCauseFunc // ends every request
}

// settings is what a reload replaces. A request keeps the one that it began with.
type settings struct {
	*config.Config
	router *upstream.Router
	models *budgets.Catalogue
}

// New returns a server that is ready to Serve.
func New(opts Options) *Server {
	base, cancel := context.WithCancelCause(context.Background())
	s := &Server{opts: opts, cancel: cancel}
	s.Reload(opts.Config, opts.Router)
	s.http = &http.Server{
		Handler:        s.routes(),
		BaseContext:    func(net.Listener) context.Context { return base },
		ReadTimeout:    readGrace,
		IdleTimeout:    idleTimeout,
		MaxHeaderBytes: maxHeaderBytes,
		ErrorLog:       slog.NewLogLogger(opts.Log.Handler(), slog.LevelWarn),
	}
	return s
}

func (s *Server) routes() *echo.Echo {
	e := echo.New()
	e.HTTPErrorHandler = func(error, echo.Context) {} // the routes render their own
	e.Pre(s.crossOrigin)

	e.GET("/healthz", echo.WrapHandler(s.opts.Health))
	e.GET("/readyz", echo.WrapHandler(s.opts.Health))
	e.Match([]string{http.MethodGet, http.MethodHead}, session.LinkPrefix+"*", s.public(s.serveLink))

	for _, prefix := range []string{"/v1", ""} {
		e.POST(prefix+"/chat/completions", s.keyed(s.complete))
		e.POST(prefix+"/embeddings", s.keyed(s.pausable(s.embed)))
		e.GET(prefix+"/models", s.keyed(s.listModels))
		e.GET(prefix+"/models/*", s.keyed(s.getModel))
	}
	e.GET("/v1/budget", s.keyed(s.getBudget))
	e.GET("/v1/sessions/:id", s.keyed(s.inSession(s.getSession)))
	e.DELETE("/v1/sessions/:id", s.keyed(s.inSession(s.deleteSession)))
	e.GET("/v1/sessions/:id/files", s.keyed(s.inSession(s.listFiles)))
	e.GET("/v1/sessions/:id/files/*", s.keyed(s.inSession(s.getFile)))
	e.PUT("/v1/sessions/:id/files/*", s.keyed(s.pausable(s.putFile)))
	e.POST("/v1/sessions/:id/rollback", s.keyed(s.inSession(s.rollBack)))
	e.POST("/v1/sessions/:id/abort", s.keyed(s.inSession(s.abort)))
	e.RouteNotFound("/*", s.keyed(s.pausable(s.forward)))
	return e
}

// Reload makes new requests use cfg and router.
func (s *Server) Reload(cfg *config.Config, router *upstream.Router) {
	s.settings.Store(&settings{Config: cfg, router: router, models: account.Catalogue(cfg.Models)})
}

// Serve answers requests on l until Shutdown.
func (s *Server) Serve(l net.Listener) error {
	if err := s.http.Serve(l); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// Shutdown stops listening and lets running requests finish. Those still
// running when ctx ends are told so, and are charged for what they used.
func (s *Server) Shutdown(ctx context.Context) {
	if s.http.Shutdown(ctx) != nil {
		s.cancel(errShuttingDown)
		farewell, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		_ = s.http.Shutdown(farewell)
		_ = s.http.Close()
	}
	s.handlers.Wait()
}
