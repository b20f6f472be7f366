package sandbox

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"toolgate/sandbox/internal/wire"
)

const (
	maxSnapshotNames = 64 << 20 // bytes of all the paths and targets in a snapshot
	maxInline        = 1 << 20
	snapshotPatience = 10 * time.Minute // the first of a large mount reads every file
)

// ScanOptions say what a Scan reads and what it leaves out.
type ScanOptions struct {
	// Quota bounds the sum of the files' sizes; 0 means no limit. Beyond it, the
	// files that have grown most are left out.
	Quota int64
	// Inline is the size, at most 1 MiB, up to which a file comes with its contents.
	Inline int64
	// Full also reports what has not changed.
	Full bool
	// Ignore leaves out what .gitignore files name, except in the folders of Keep.
	Ignore bool
	Keep   []string
}

// Scan visits, in order of path, what differs from the baseline, with a Removed
// entry for every path that has gone and an Omitted one for each that it leaves
// out. The baseline starts empty, and only acknowledging and Restore move it.
// Contents are good until visit returns, and visit must not use the sandbox.
//
// It fails with [ErrTooLarge] only if leaving out folders does not bring the
// workspace below 100,000 entries.
func (s *Sandbox) Scan(ctx context.Context, o ScanOptions, visit func(e Entry, contents []byte) error) error {
	return s.scan(ctx, wire.Scan{Quota: o.Quota, Inline: min(o.Inline, maxInline), Full: o.Full, Ignore: o.Ignore, Keep: o.Keep}, visit)
}

// Snapshot is a Scan for all or nothing. It lists a hard link as a file of its
// own, and passes over FIFOs, sockets and devices.
//
// It fails with [ErrTooLarge], before reading any contents, if the workspace
// holds more than quota bytes (0 means no limit) or 100,000 entries.
func (s *Sandbox) Snapshot(ctx context.Context, quota int64) (changes []Entry, err error) {
	err = s.scan(ctx, wire.Scan{Quota: quota, Plain: true}, func(e Entry, _ []byte) error {
		changes = append(changes, e)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return changes, nil
}

func (s *Sandbox) scan(ctx context.Context, options wire.Scan, visit func(Entry, []byte) error) error {
	x, err := s.begin(ctx, wire.Request{Op: wire.OpScan, Scan: options})
	if err != nil {
		return err
	}
	defer x.Close()
	x.silence = snapshotPatience
	var last wire.Name
	var count, names, size int64
	var contents []byte
	for {
		reply, err := x.reply()
		if err != nil {
			return err
		}
		carried := int64(0)
		for _, e := range reply.Entries {
			if !plausibleChange(e) || e.Path <= last {
				return s.violation("an impossible entry")
			}
			last, count, names = e.Path, count+1, names+int64(len(e.Path)+len(e.Target)+len(e.Link))
			if e.Link == "" {
				size += e.Size
			}
			if options.Carries(e) {
				carried += e.Size
			}
			if count > 2*wire.MaxEntries || names > maxSnapshotNames || options.Quota > 0 && size > options.Quota {
				return &fault{ErrTooLarge, "the workspace is too large for a snapshot; remove files from it"}
			}
		}
		if carried > 2*maxInline || reply.More && len(reply.Entries) == 0 {
			return s.violation("an impossible batch of entries")
		}
		contents = slices.Grow(contents[:0], int(carried))[:carried]
		if _, err := io.ReadFull(x, contents); err != nil {
			return err
		}
		if err := visitBatch(options, reply.Entries, contents, visit); err != nil || !reply.More {
			return err
		}
	}
}

func visitBatch(options wire.Scan, entries wire.Entries, contents []byte, visit func(Entry, []byte) error) error {
	for _, e := range entries {
		var own []byte
		if options.Carries(e) {
			own, contents = contents[:e.Size], contents[e.Size:]
		}
		if err := visit(entryFrom(e), own); err != nil {
			return err
		}
	}
	return nil
}

// Acknowledge folds entries that Scan or Snapshot returned into the baseline.
// Those left out are reported again.
func (s *Sandbox) Acknowledge(ctx context.Context, entries []Entry) error {
	if len(entries) == 0 {
		return nil
	}
	_, err := s.sendEntries(ctx, wire.OpAcknowledge, entries, func(io.Writer) error { return nil })
	return err
}

// AcknowledgeScan is Acknowledge for all that the last Scan reported, without
// sending it back. Entries in instead take the place of those of their paths.
// Nothing else may have moved the baseline since that Scan.
func (s *Sandbox) AcknowledgeScan(ctx context.Context, instead []Entry) error {
	_, err := s.sendEntries(ctx, wire.OpAccept, instead, func(io.Writer) error { return nil })
	return err
}

// A RestoreError names the changes that a Restore could not make. It made all others.
type RestoreError struct {
	Paths []string
	Err   error // of one of them
}

func (e *RestoreError) Error() string { return e.Err.Error() }
func (e *RestoreError) Unwrap() error { return e.Err }

// Restore applies changes, in any order, to the workspace and the baseline. It
// follows no link, replaces whatever is in an entry's way, and makes holes of
// zeros. It calls open for one file after another, in order of path. After a
// failure some may be applied; a [*RestoreError] says which.
func (s *Sandbox) Restore(ctx context.Context, changes []Entry, open func(Entry) (io.ReadCloser, error)) error {
	if len(changes) == 0 {
		return nil
	}
	if i := slices.IndexFunc(changes, func(e Entry) bool { return e.Kind == Omitted }); i >= 0 {
		return fmt.Errorf("%q was left out, and cannot be restored", changes[i].Path)
	}
	changes = slices.Clone(changes)
	slices.SortFunc(changes, func(a, b Entry) int { return strings.Compare(a.Path, b.Path) })
	reply, err := s.sendEntries(ctx, wire.OpRestore, changes, func(w io.Writer) error {
		for _, entry := range changes {
			if entry.Size == 0 || entry.Link != "" {
				continue
			}
			if err := sendContents(w, entry, open); err != nil {
				return fmt.Errorf("restoring %q: %w", entry.Path, err)
			}
		}
		return nil
	})
	if err != nil || reply.Why == nil {
		return err
	}
	partial := &RestoreError{Err: faultOf(reply.Why)}
	for _, i := range reply.Skipped {
		if i < 0 || i >= len(changes) || len(partial.Paths) == len(changes) {
			return s.violation("the failure of a change that it was not given")
		}
		partial.Paths = append(partial.Paths, changes[i].Path)
	}
	return partial
}

func sendContents(w io.Writer, entry Entry, open func(Entry) (io.ReadCloser, error)) error {
	contents, err := open(entry)
	if err != nil {
		return err
	}
	defer contents.Close()
	_, err = io.CopyN(w, contents, entry.Size)
	return err
}

func (s *Sandbox) sendEntries(ctx context.Context, op wire.Op, entries []Entry, rest func(io.Writer) error) (*wire.Reply, error) {
	all := make(wire.Entries, len(entries))
	for i, entry := range entries {
		all[i] = entry.wire()
		if !plausibleChange(all[i]) {
			return nil, fmt.Errorf("%q is not an entry of a snapshot", entry.Path)
		}
	}
	x, err := s.begin(ctx, wire.Request{Op: op, Count: len(entries)})
	if err != nil {
		return nil, err
	}
	defer x.Close()
	w := bufio.NewWriterSize(x, 32<<10)
	for batch := range slices.Chunk(all, wire.Batch) {
		if err := wire.Write(w, batch); err != nil {
			return nil, err
		}
	}
	if err := rest(w); err != nil {
		// The guest gives up at the end of the stream. What comes next must find it at rest.
		_ = x.stream.Close()
		_, _ = x.reply()
		return nil, err
	}
	if err := w.Flush(); err != nil {
		return nil, err
	}
	return x.reply()
}

// Open streams a regular file of the workspace, whatever its mode, at the size
// that it has now. A file that shrinks meanwhile is padded with zeros, so
// callers that rely on an entry compare its SHA256.
func (s *Sandbox) Open(ctx context.Context, path string) (io.ReadCloser, error) {
	x, err := s.begin(ctx, wire.Request{Op: wire.OpOpen, File: wire.File{Path: wire.Name(path)}})
	if err != nil {
		return nil, err
	}
	reply, err := x.reply()
	if err == nil {
		_, err = s.described(reply.Entry)
	}
	if err != nil {
		_ = x.Close()
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{io.LimitReader(x, reply.Entry.Size), x}, nil
}
