//go:build linux

package guest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"time"

	"github.com/hashicorp/yamux"

	"toolgate/sandbox/internal/wire"
)

type guest struct {
	shell    *shell
	python   *python
	files    *workspace
	baseline *baseline
	skills   skills
	disk     chan struct{} // held by each operation on files
}

// serve answers the hello, and then each stream on a goroutine of its own.
// None is waited for: when the channel ends, so does the whole sandbox.
func serve(channel io.ReadWriteCloser) error {
	session, err := yamux.Server(channel, wire.Multiplexing())
	if err != nil {
		return err
	}
	g, err := greet(session)
	if err != nil {
		return err
	}
	for {
		stream, err := session.Accept()
		if err != nil {
			return nil
		}
		go g.answer(stream)
	}
}

func greet(session *yamux.Session) (*guest, error) {
	stream, err := session.Accept()
	if err != nil {
		return nil, fmt.Errorf("waiting for the proxy: %w", err)
	}
	defer stream.Close()
	var request wire.Request
	if err := wire.Read(stream, &request); err != nil {
		return nil, fmt.Errorf("reading the hello: %w", err)
	}
	files, err := openWorkspace(wire.Workspace)
	if err != nil {
		return nil, err
	}
	launcher, err := newLauncher(request.Hello, &outlet{session: session})
	if err != nil {
		return nil, err
	}
	files.documents = &documents{launcher: launcher}
	g := &guest{
		shell:    &shell{launcher: launcher},
		python:   &python{launcher: launcher},
		files:    files,
		baseline: newBaseline(files),
		disk:     make(chan struct{}, diskWorkers),
	}
	return g, wire.Write(stream, wire.Reply{Version: wire.Version, Programs: launcher.env.programs()})
}

// A call is one operation in progress.
type call struct {
	wire.Request
	stream net.Conn
}

// watch returns a context that ends when the proxy closes the stream. It takes
// over the reading, so operations that read more rely on their reads failing.
func (c *call) watch() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		defer cancel()
		_, _ = c.stream.Read(make([]byte, 1))
	}()
	return ctx
}

var errSlow = errors.New("this took over a minute; name a smaller folder, or use a command")

// inTime ends a reading operation before the proxy would take the guest for dead.
func (c *call) inTime(operation func(context.Context, wire.File) (wire.Reply, error)) (wire.Reply, error) {
	ctx, cancel := context.WithTimeoutCause(c.watch(), time.Minute, errSlow)
	defer cancel()
	return operation(ctx, c.File)
}

func (g *guest) answer(stream net.Conn) {
	defer stream.Close()
	c := &call{stream: stream}
	if wire.Read(stream, &c.Request) != nil {
		return
	}
	switch c.Op {
	case wire.OpOpen:
		g.open(c)
	case wire.OpFreeze:
		freeze(c)
	default:
		reply, err := g.perform(c)
		if err != nil {
			reply = wire.Reply{Fault: faultFrom(err)}
		}
		_ = wire.Write(stream, reply) // fails only if nobody is waiting for it
	}
}

func (g *guest) perform(c *call) (reply wire.Reply, err error) {
	switch c.Op {
	case wire.OpShell:
		g.prepareFor(c.Run.Source)
		reply.Exit, err = g.shell.run(c.watch(), c.Run)
		return reply, err
	case wire.OpPreload:
		g.python.preload(c.watch(), c.Run)
		return reply, nil
	case wire.OpStop:
		g.python.stopPreloading()
		stopAll(c.Run.Timeout)
		return reply, nil
	case wire.OpJobs:
		return wire.Reply{More: g.python.hasJobs()}, nil
	case wire.OpPython:
		g.prepareFor(c.Run.Source)
		reply.Exit, err = g.python.run(c.watch(), c.Run)
		return reply, err
	}
	g.disk <- struct{}{}
	defer func() { <-g.disk }()
	switch c.Op {
	case wire.OpStat:
		return g.files.stat(c.File)
	case wire.OpRead:
		folder, done := g.files.readable(c.File)
		defer done()
		return c.inTime(folder.read)
	case wire.OpPicture:
		folder, done := g.files.readable(c.File)
		defer done()
		return folder.picture(c.File)
	case wire.OpSkills:
		return g.skills.provide(c.File)
	case wire.OpRewrite:
		return g.files.rewrite(c.File)
	case wire.OpEdit:
		return g.files.edit(c.File)
	case wire.OpGlob:
		return c.inTime(g.files.glob)
	case wire.OpGrep:
		return c.inTime(g.files.grep)
	case wire.OpScan:
		return g.scan(c)
	case wire.OpWrite, wire.OpAcknowledge, wire.OpAccept, wire.OpRestore:
		return g.receive(c)
	}
	return reply, fmt.Errorf("the guest does not know the operation %q", c.Op)
}

func (g *guest) prepareFor(program string) {
	g.python.stopPreloading()
	g.files.prepareOutputs(program)
}

func faultFrom(err error) *wire.Fault {
	if fault, ok := errors.AsType[*wire.Fault](err); ok {
		return fault
	}
	if errors.Is(err, fs.ErrNotExist) {
		return &wire.Fault{Code: wire.NotFound, Message: err.Error()}
	}
	return &wire.Fault{Message: err.Error()}
}
