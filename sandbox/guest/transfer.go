//go:build linux

package guest

import (
	"bufio"
	"context"
	"io"
	"time"

	"toolgate/sandbox/internal/wire"
)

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
	if c.ctx.Err() != nil {
		return 0, context.Cause(c.ctx)
	}
	return c.Reader.Read(p)
}
