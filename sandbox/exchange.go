package sandbox

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/hashicorp/yamux"

	"toolgate/sandbox/internal/wire"
)

const (
	// patience is how long a guest may stay silent, beyond a command's own
	// timeout, before it is taken for dead.
	patience = 90 * time.Second
	// windDown is how long a cancelled operation waits for the guest to stop it,
	// so that what comes next finds the workspace at rest.
	windDown = 5 * time.Second

	maxFaultSize = 2 << 10
)

var (
	// ErrRefused reports a path that is outside the workspace or denied.
	ErrRefused = errors.New("the path is refused")
	// ErrTooLarge reports a workspace or an input that is over its limit.
	ErrTooLarge = errors.New("over the limit")
)

var faultKinds = map[string]error{
	wire.NotFound: fs.ErrNotExist, wire.Refused: ErrRefused, wire.TooLarge: ErrTooLarge, wire.NotPicture: ErrNotPicture,
}

// A fault is a failure in words that a model can act on.
type fault struct {
	kind    error
	message string
}

func faultOf(f *wire.Fault) *fault {
	return &fault{faultKinds[f.Code], firstBytes(readable([]byte(f.Message)), maxFaultSize)}
}

func (f *fault) Error() string { return f.message }
func (f *fault) Unwrap() error { return f.kind }

// An exchange is the stream of one operation. Its reads and writes end when
// the context does, or when the guest has been silent for too long.
type exchange struct {
	ctx     context.Context
	sandbox *Sandbox
	stream  *yamux.Stream
	silence time.Duration
	detach  func() bool
}

// ask performs an operation that has one request and one reply.
func (s *Sandbox) ask(ctx context.Context, request wire.Request) (*wire.Reply, error) {
	x, err := s.begin(ctx, request)
	if err != nil {
		return nil, err
	}
	defer x.Close()
	return x.reply()
}

func (s *Sandbox) begin(ctx context.Context, request wire.Request) (*exchange, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	x := &exchange{ctx: ctx, sandbox: s, silence: patience + request.Run.Timeout}
	watchdog := x.watch()
	stream, err := s.session.OpenStream()
	watchdog.Stop()
	if err != nil {
		return nil, s.lost()
	}
	x.stream = stream
	x.detach = context.AfterFunc(ctx, func() {
		_ = stream.SetDeadline(time.Now().Add(windDown))
		_ = stream.Close()
	})
	if err := wire.Write(x, request); err != nil {
		_ = x.Close()
		return nil, err
	}
	return x, nil
}

func (x *exchange) watch() *time.Timer {
	return time.AfterFunc(x.silence, func() {
		_ = x.sandbox.end(func() string { return "it stopped answering" })
	})
}

// Read treats the end of the stream as a failure, since every message and
// every file says how long it is.
func (x *exchange) Read(p []byte) (int, error) {
	defer x.watch().Stop()
	n, err := x.stream.Read(p)
	return n, x.explain(err)
}

func (x *exchange) Write(p []byte) (int, error) {
	defer x.watch().Stop()
	n, err := x.stream.Write(p)
	return n, x.explain(err)
}

func (x *exchange) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case x.ctx.Err() != nil:
		return context.Cause(x.ctx)
	default:
		return x.sandbox.lost()
	}
}

func (x *exchange) Close() error {
	x.detach()
	_ = x.stream.Close() // fails only when the sandbox is gone, which has freed the stream
	return nil
}

func (x *exchange) reply() (*wire.Reply, error) {
	var reply wire.Reply
	err := wire.Read(x, &reply)
	switch {
	case errors.Is(err, wire.ErrMalformed):
		return nil, x.sandbox.violation("a " + err.Error())
	case err != nil:
		return nil, err
	case x.ctx.Err() != nil:
		return nil, context.Cause(x.ctx)
	case reply.Fault != nil:
		return nil, faultOf(reply.Fault)
	}
	return &reply, nil
}
