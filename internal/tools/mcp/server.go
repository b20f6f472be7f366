// Package mcp offers the tools of Model Context Protocol servers.
//
// Each server is a toolset with one connection, shared by all keys. A server
// that dies is restarted with back-off, and takes only its own tools with it.
package mcp

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"toolgate/internal/config"
	"toolgate/internal/retry"
	"toolgate/internal/tool"
)

const (
	connectTimeout   = time.Minute // leaves a launcher such as npx time to fetch its package
	subscribeTimeout = 3 * time.Second
	subscribesSince  = "2026-07-28" // the protocol version in which a client must ask to hear of changes
)

// Server is the connection to one MCP server. It is a tool.Feed.
type Server struct {
	config  config.MCPServer
	log     *slog.Logger
	client  *sdk.Client
	changed chan struct{} // the server says that its list has changed
	wanted  chan struct{} // a call waits for a connection
	stop    context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex
	link    *link         // nil while the server is down
	tried   bool          // the first attempt to connect has ended
	attempt chan struct{} // closed when the next one ends
	tools   []tool.Tool
	version uint64
}

// link is one connection. Its context ends when it is found to be broken.
type link struct {
	*sdk.ClientSession
	ctx    context.Context
	retire context.CancelCauseFunc
}

// New prepares a connection. The version is the proxy's, as the server will be told it.
func New(cfg config.MCPServer, version string, log *slog.Logger) *Server {
	s := &Server{
		config:  cfg,
		log:     log.With("mcp_server", cfg.Name),
		changed: make(chan struct{}, 1),
		wanted:  make(chan struct{}, 1),
		attempt: make(chan struct{}),
	}
	s.client = sdk.NewClient(&sdk.Implementation{Name: "toolgate", Version: version}, &sdk.ClientOptions{
		Capabilities:              &sdk.ClientCapabilities{}, // no roots, sampling or elicitation
		ToolListChangedHandler:    func(context.Context, *sdk.ToolListChangedRequest) { signal(s.changed) },
		KeepAlive:                 30 * time.Second,
		KeepAliveFailureThreshold: 3,
	})
	s.client.AddReceivingMiddleware(s.noteSubscription)
	return s
}

// noteSubscription counts a subscription as a change: of earlier ones nobody was told.
func (s *Server) noteSubscription(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
		if _, subscribed := request.GetParams().(*sdk.SubscriptionsAcknowledgedParams); subscribed {
			signal(s.changed)
		}
		return next(ctx, method, request)
	}
}

// Start connects in the background, and stays connected until Close.
func (s *Server) Start() {
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	s.running.Go(func() { s.supervise(ctx) })
}

// Toolset returns the server's name.
func (s *Server) Toolset() string { return s.config.Name }

// Tools returns what the server last listed. The tools stay on offer through a
// restart, and go only when an attempt to connect fails.
func (s *Server) Tools() ([]tool.Tool, uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tools, s.version
}

// Ready reports whether the first attempt to connect has ended, well or badly.
func (s *Server) Ready() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tried
}

// Close disconnects, and ends the server's process if it has one.
func (s *Server) Close() {
	s.stop()
	s.running.Wait()
}

func (s *Server) supervise(ctx context.Context) {
	backoff := retry.Backoff{First: 100 * time.Millisecond, Max: 30 * time.Second}
	for {
		began := time.Now()
		err := s.serve(ctx)
		if ctx.Err() != nil {
			return
		}
		if time.Since(began) > connectTimeout {
			backoff.Reset()
		}
		pause := backoff.Next()
		s.log.Warn("the MCP server is down", "error", err, "retry_in", pause)
		select {
		case <-ctx.Done():
			return
		case <-s.wanted:
		case <-time.After(pause):
		}
	}
}

// serve makes one connection and follows the server's list until it breaks.
func (s *Server) serve(ctx context.Context) error {
	select {
	case <-s.changed: // of the connection before
	default:
	}
	l, err := s.connect(ctx)
	if err != nil {
		s.publish(nil, nil)
		return err
	}
	s.awaitSubscription(l)
	for {
		tools, err := s.list(l)
		if err != nil {
			l.retire(err)
			s.publish(nil, nil)
			return fmt.Errorf("listing its tools: %w", err)
		}
		s.publish(l, tools)
		s.log.Info("the MCP server is up", "tools", len(tools))
		select {
		case <-l.ctx.Done():
			return context.Cause(l.ctx)
		case <-s.changed:
		}
	}
}

// awaitSubscription spares a second listing, since the SDK subscribes in the background.
func (s *Server) awaitSubscription(l *link) {
	about := l.InitializeResult()
	if has := about.Capabilities; about.ProtocolVersion < subscribesSince || has == nil || has.Tools == nil || !has.Tools.ListChanged {
		return
	}
	select {
	case <-s.changed:
	case <-l.ctx.Done():
	case <-time.After(subscribeTimeout):
	}
}

func (s *Server) connect(ctx context.Context) (*link, error) {
	limited, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	stderr := &stderrLog{log: s.log}
	session, err := s.client.Connect(limited, transport(s.config, stderr), nil)
	if err != nil {
		return nil, stderr.explain(err)
	}
	l := &link{ClientSession: session}
	l.ctx, l.retire = context.WithCancelCause(ctx)
	s.running.Go(func() {
		l.retire(stderr.explain(errors.Join(errors.New("the connection ended"), session.Wait())))
	})
	s.running.Go(func() {
		<-l.ctx.Done()
		_ = session.Close() // lets calls in flight finish
	})
	return l, nil
}

func (s *Server) publish(l *link, tools []tool.Tool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(tools)+len(s.tools) > 0 {
		s.version++
	}
	s.link, s.tools, s.tried = l, tools, true
	close(s.attempt)
	s.attempt = make(chan struct{})
	select {
	case <-s.wanted: // whoever asked has the answer now
	default:
	}
}

// connection returns the live link. If there is none, it cuts the back-off
// short and waits for one attempt.
func (s *Server) connection(ctx context.Context) (*link, error) {
	for waited := false; ; waited = true {
		s.mu.Lock()
		l, attempt := s.link, s.attempt
		up := l != nil && l.ctx.Err() == nil
		if !up && !waited {
			signal(s.wanted)
		}
		s.mu.Unlock()
		switch {
		case up:
			return l, nil
		case waited:
			return nil, fmt.Errorf("the MCP server %s is down; go on without it, or tell the user", s.config.Name)
		}
		select {
		case <-attempt:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
