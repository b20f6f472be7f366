// Package admin serves the operator's listener: metrics, health, the admin API
// and the console.
//
// The API takes a bearer token and nothing else. No cookie stands in for it, so
// another site's page has no authority to borrow.
package admin

import (
	"log/slog"
	"net/http"

	"github.com/labstack/echo/v4"

	"toolgate/budgets"
	"toolgate/internal/activity"
	"toolgate/internal/admin/console"
	"toolgate/internal/capacity"
	"toolgate/internal/config"
	"toolgate/internal/control"
	"toolgate/internal/event"
	"toolgate/internal/keys"
	"toolgate/internal/prices"
	"toolgate/internal/session"
	"toolgate/internal/store"
	"toolgate/internal/tools/memory"
	"toolgate/sandbox"
)

// Options are the parts that the handler is made of. All are needed.
type Options struct {
	Token    string                     // see Token
	Tokens   func() []config.AdminToken // the further ones, as they are now
	Version  string
	APIURL   func() string // where clients reach the API
	Activity *activity.Board
	Keys     *keys.Registry
	Control  *control.Control
	Records  store.Store
	Sessions *session.Sessions
	Ledger   *budgets.Ledger
	Prices   *prices.Prices
	Pool     *sandbox.Pool
	Guard    *capacity.Guard
	Notes    *memory.Notes
	Events   event.Sink
	Log      *slog.Logger
	Metrics  http.Handler // serves /metrics
	Health   http.Handler // serves /healthz and /readyz
}

type server struct{ Options }

// New returns the handler of the admin listener.
func New(o Options) http.Handler {
	s := server{o}
	e := echo.New()
	e.HTTPErrorHandler = s.renderError
	e.Pre(confine)

	e.GET("/metrics", echo.WrapHandler(o.Metrics))
	e.GET("/healthz", echo.WrapHandler(o.Health))
	e.GET("/readyz", echo.WrapHandler(o.Health))
	e.GET("/", echo.WrapHandler(console.Handler()))
	e.GET("/console/:file", echo.WrapHandler(console.Handler()))

	api := e.Group("/admin", s.authenticate, s.urgently)
	api.GET("/whoami", getActor)
	api.GET("/status", s.getStatus)
	api.GET("/sandboxes", s.getSandboxes)
	api.POST("/pause", s.pause)
	api.POST("/resume", s.resume)
	api.GET("/approvals", s.listApprovals)
	api.POST("/approvals/:id", s.decide)

	api.GET("/profiles", s.listProfiles)
	api.GET("/refusals", s.listRefusals)
	api.GET("/keys", s.listKeys)
	api.POST("/keys", s.createKey)
	api.GET("/keys/:name", s.getKey)
	api.PATCH("/keys/:name", s.updateKey)
	api.DELETE("/keys/:name", s.revokeKey)
	api.POST("/keys/:name/rotate", s.rotateKey)
	api.GET("/keys/:name/users", s.listUsers)
	api.GET("/keys/:name/credits", s.listCredits)
	api.POST("/keys/:name/credits", s.giveCredit)
	api.GET("/memory/:name", s.getNotes)
	api.PUT("/memory/:name", s.putNotes)
	api.DELETE("/memory/:name", s.deleteNotes)
	api.GET("/memory/:name/users", s.listNotes)

	api.GET("/teams", s.listTeams)
	api.POST("/teams", s.createTeam)
	api.GET("/teams/:name", s.getTeam)
	api.PATCH("/teams/:name", s.updateTeam)
	api.DELETE("/teams/:name", s.deleteTeam)
	api.GET("/teams/:name/credits", s.listCredits)
	api.POST("/teams/:name/credits", s.giveCredit)
	api.GET("/models", s.listPrices)
	api.GET("/models/*", s.listPrices)
	api.PUT("/models/*", s.setPrice)
	api.DELETE("/models/*", s.unsetPrice)
	api.GET("/usage", s.getUsage)
	api.GET("/calls", s.listCalls)

	api.GET("/sessions", s.listSessions)
	api.GET("/sessions/:id", s.withSession(s.getTranscript))
	api.GET("/sessions/:id/summary", s.withSession(s.getSummary))
	api.GET("/sessions/:id/files", s.withSession(s.listFiles))
	api.GET("/sessions/:id/file", s.withSession(s.getFile))
	api.GET("/sessions/:id/checkpoints/:checkpoint", s.withSession(s.getDiff))
	api.POST("/sessions/:id/abort", s.withSession(s.abort))
	api.POST("/sessions/:id/rollback", s.withSession(s.rollBack))
	return e
}

// contentPolicy lets the console load and call only its own origin. Trusted
// types make the browser refuse any attempt to turn a string into markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// confine keeps other sites from framing, reading or posting to this listener.
func confine(next echo.HandlerFunc) echo.HandlerFunc {
	crossOrigin := http.NewCrossOriginProtection()
	return func(c echo.Context) error {
		header := c.Response().Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cache-Control", "no-store")
		if crossOrigin.Check(c.Request()) != nil {
			return errCrossSite
		}
		return next(c)
	}
}

// knownKey finds a key by name. An open proxy's callers have names of their
// own, which share the open key's profile.
func (s server) knownKey(c echo.Context, name string) (*config.Key, error) {
	if s.Keys.Lookup(name) == nil {
		if err := s.Keys.Refresh(c.Request().Context()); err != nil {
			return nil, err
		}
	}
	if key := s.Keys.Lookup(name); key != nil {
		return key, nil
	}
	if open := s.Keys.OpenKey(); open != nil && config.IsTenant(name) {
		return open, nil
	}
	return nil, keys.ErrNotFound
}
