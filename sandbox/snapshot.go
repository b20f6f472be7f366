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
	maxSnapshotNames = 64 << 20         // bytes of all the paths and targets in a snapshot
	snapshotPatience = 10 * time.Minute // the first of a large mount reads every file
)

// Snapshot lists, in order of path, what differs from the baseline, with a
// Removed entry for every path that has gone. The baseline starts empty, and
// only Acknowledge and Restore move it.
//
// It fails with [ErrTooLarge], before reading any contents, if the workspace
// holds more than quota bytes (0 means no limit) or 100,000 entries.
func (s *Sandbox) Snapshot(ctx context.Context, quota int64) ([]Entry, error) {
	x, err := s.begin(ctx, wire.Request{Op: wire.OpSnapshot, Quota: quota})
	if err != nil {
		return nil, err
	}
	defer x.Close()
	x.silence = snapshotPatience
	var changes []Entry
	var last wire.Name
	var names, contents int64
	for {
		reply, err := x.reply()
		if err != nil {
			return nil, err
		}
		for _, e := range reply.Entries {
			if !plausibleChange(e) || e.Path <= last {
				return nil, s.violation("an impossible entry")
			}
			last, names, contents = e.Path, names+int64(len(e.Path)+len(e.Target)), contents+e.Size
			if len(changes) == 2*wire.MaxEntries || names > maxSnapshotNames || quota > 0 && contents > quota {
				return nil, &fault{ErrTooLarge, "the workspace is too large for a snapshot; remove files from it"}
			}
			changes = append(changes, entryFrom(e))
		}
		if !reply.More {
			return changes, nil
		}
		if len(reply.Entries) == 0 {
			return nil, s.violation("a snapshot with no end")
		}
	}
}

// Acknowledge folds entries that Snapshot returned into the baseline. Those
// left out are reported again.
func (s *Sandbox) Acknowledge(ctx context.Context, entries []Entry) error {
	if len(entries) == 0 {
		return nil
	}
	return s.sendEntries(ctx, wire.OpAcknowledge, entries, func(io.Writer) error { return nil })
}

// Restore applies changes, in any order, to the workspace and the baseline. It
// follows no link, and replaces whatever is in an entry's way. It calls open for
// one file after another, in order of path. After a failure some may be applied.
func (s *Sandbox) Restore(ctx context.Context, changes []Entry, open func(Entry) (io.ReadCloser, error)) error {
	if len(changes) == 0 {
		return nil
	}
	changes = slices.SortedFunc(slices.Values(changes), func(a, b Entry) int { return strings.Compare(a.Path, b.Path) })
	return s.sendEntries(ctx, wire.OpRestore, changes, func(w io.Writer) error {
		for _, entry := range changes {
			if entry.Size == 0 {
				continue
			}
			if err := sendContents(w, entry, open); err != nil {
				return fmt.Errorf("restoring %q: %w", entry.Path, err)
			}
		}
		return nil
	})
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

func (s *Sandbox) sendEntries(ctx context.Context, op wire.Op, entries []Entry, rest func(io.Writer) error) error {
	for _, entry := range entries {
		if !plausibleChange(entry.wire()) {
			return fmt.Errorf("%q is not an entry of a snapshot", entry.Path)
		}
	}
	x, err := s.begin(ctx, wire.Request{Op: op, Count: len(entries)})
	if err != nil {
		return err
	}
	defer x.Close()
	w := bufio.NewWriterSize(x, 32<<10)
	for _, entry := range entries {
		if err := wire.Write(w, entry.wire()); err != nil {
			return err
		}
	}
	if err := rest(w); err != nil {
		return err
	}
	if err := w.Flush(); err != nil {
		return err
	}
	_, err = x.reply()
	return err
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
