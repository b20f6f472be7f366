//go:build linux

package guest

import (
	"bufio"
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

func (g *guest) answer(stream net.Conn) {
	defer stream.Close()
	c := &call{stream: stream}
	if wire.Read(stream, &c.Request) != nil {
		return
	}
	if c.Op == wire.OpOpen {
		g.open(c)
		return
	}
	reply, err := g.perform(c)
	if err != nil {
		reply = wire.Reply{Fault: faultFrom(err)}
	}
	_ = wire.Write(stream, reply) // fails only if nobody is waiting for it
}

func (g *guest) perform(c *call) (reply wire.Reply, err error) {
	switch c.Op {
	case wire.OpShell:
		reply.Exit, err = g.shell.run(c.watch(), c.Run)
		return reply, err
	case wire.OpPython:
		reply.Exit, err = g.python.run(c.watch(), c.Run)
		return reply, err
	}
	g.disk <- struct{}{}
	defer func() { <-g.disk }()
	switch c.Op {
	case wire.OpStat:
		return g.files.stat(c.File)
	case wire.OpRead:
		return g.files.read(c.watch(), c.File)
	case wire.OpEdit:
		return g.files.edit(c.File)
	case wire.OpGlob:
		return g.files.glob(c.watch(), c.File)
	case wire.OpGrep:
		return g.files.grep(c.watch(), c.File)
	case wire.OpSnapshot:
		return g.snapshot(c)
	case wire.OpWrite, wire.OpAcknowledge, wire.OpRestore:
		return reply, g.receive(c)
	}
	return reply, fmt.Errorf("the guest does not know the operation %q", c.Op)
}

// snapshot sends all but the last batch of changes, and returns that one.
func (g *guest) snapshot(c *call) (wire.Reply, error) {
	changes, err := g.baseline.changes(c.watch(), c.Quota)
	for ; err == nil && len(changes) > wire.Batch; changes = changes[wire.Batch:] {
		err = wire.Write(c.stream, wire.Reply{Entries: changes[:wire.Batch], More: true})
	}
	return wire.Reply{Entries: changes}, err
}

// receive performs the operations that are followed by entries or contents. It
// reads all of those even after a failure, as the proxy sends before it listens.
func (g *guest) receive(c *call) error {
	r := bufio.NewReader(c.stream)
	entries := make([]wire.Entry, c.Count)
	contents := &io.LimitedReader{R: r, N: c.File.Size}
	for i := range entries {
		if err := wire.Read(r, &entries[i]); err != nil {
			return err
		}
		contents.N += entries[i].Size
	}
	if c.Op == wire.OpAcknowledge {
		g.baseline.acknowledge(entries)
		return nil
	}
	defer func() { _, _ = io.Copy(io.Discard, contents) }()
	if c.Op == wire.OpRestore {
		return g.baseline.restore(entries, contents)
	}
	return g.files.write(c.File, contents)
}

// open sends exactly as many bytes as its reply promises.
func (g *guest) open(c *call) {
	g.disk <- struct{}{}
	file, entry, err := g.baseline.open(string(c.File.Path))
	<-g.disk // a slow reader must not hold up other operations
	if err != nil {
		_ = wire.Write(c.stream, wire.Reply{Fault: faultFrom(err)})
		return
	}
	defer file.Close()
	ctx := c.watch()
	defer context.AfterFunc(ctx, func() { _ = c.stream.SetWriteDeadline(time.Unix(1, 0)) })()
	if wire.Write(c.stream, wire.Reply{Entry: entry}) == nil {
		_, _ = io.CopyN(c.stream, cancellable{ctx, padded{file, g.disk}}, entry.Size)
	}
}

// padded reads a file, and then zeros for ever.
type padded struct {
	file io.Reader
	disk chan struct{}
}

func (p padded) Read(b []byte) (int, error) {
	p.disk <- struct{}{}
	defer func() { <-p.disk }()
	if n, _ := p.file.Read(b); n > 0 {
		return n, nil
	}
	clear(b)
	return len(b), nil
}

// cancellable is a reader that stops when its context ends.
type cancellable struct {
	ctx context.Context
	io.Reader
}

func (c cancellable) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.Reader.Read(p)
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
