//go:build linux

package guest

import (
	"bufio"
	"context"
	"io"
	"time"

	"toolgate/sandbox/internal/wire"
)

// batchSize is how many bytes of contents wait for a batch of entries to fill.
const batchSize = 256 << 10

// scan sends the changes in batches, each followed by the contents that it
// carries. The reply that it returns marks their end.
func (g *guest) scan(c *call) (wire.Reply, error) {
	ctx := c.watch()
	defer context.AfterFunc(ctx, func() { _ = c.stream.SetWriteDeadline(time.Unix(1, 0)) })()
	var entries wire.Entries
	var contents []byte
	flush := func() error {
		if len(entries) == 0 {
			return nil
		}
		err := wire.Write(c.stream, wire.Reply{Entries: entries, More: true})
		if err == nil && len(contents) > 0 {
			_, err = c.stream.Write(contents)
		}
		entries, contents = entries[:0], contents[:0]
		return err
	}
	err := g.baseline.changes(ctx, c.Scan, func(entry wire.Entry, data []byte) error {
		entries, contents = append(entries, entry), append(contents, data...)
		if len(entries) < wire.Batch && len(contents) < batchSize {
			return nil
		}
		return flush()
	})
	if err != nil {
		return wire.Reply{}, err
	}
	return wire.Reply{}, flush()
}

// receive performs the operations that are followed by entries or contents. It
// reads all of those even after a failure, as the proxy sends before it listens.
func (g *guest) receive(c *call) (reply wire.Reply, err error) {
	r := bufio.NewReaderSize(c.stream, 32<<10)
	entries := make(wire.Entries, 0, c.Count)
	for len(entries) < c.Count {
		var batch wire.Entries
		if err := wire.Read(r, &batch); err != nil {
			return reply, err
		}
		entries = append(entries, batch...)
	}
	if c.Op == wire.OpAcknowledge || c.Op == wire.OpAccept {
		g.baseline.acknowledge(entries, c.Op == wire.OpAccept)
		return reply, nil
	}
	contents := &io.LimitedReader{R: r, N: c.File.Size}
	for _, entry := range entries {
		contents.N += contentSize(entry)
	}
	defer func() { _, _ = io.Copy(io.Discard, contents) }()
	if c.Op == wire.OpRestore {
		return g.baseline.restore(entries, contents)
	}
	return reply, g.files.write(c.File, contents)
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
