//go:build linux

package guest

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"toolgate/sandbox/internal/wire"
)

// A baseline is the state of the workspace that the proxy has stored.
type baseline struct {
	*workspace

	mu      sync.Mutex
	records map[string]*record
	scans   int
}

// A record is what is known of one path.
type record struct {
	stored  wire.Entry // in the baseline, unless its Kind is 0
	current wire.Entry // as last read
	stamp   stamp      // under which current can be trusted; zero if it cannot
	scan    int        // the last that found the path
}

func newBaseline(w *workspace) *baseline {
	return &baseline{workspace: w, records: map[string]*record{}}
}

func (b *baseline) record(name string) *record {
	r := b.records[name]
	if r == nil {
		r = &record{}
		b.records[name] = r
	}
	return r
}

// enter takes the lock and returns an access, until leave is called.
func (b *baseline) enter() (a *access, leave func()) {
	b.mu.Lock()
	a = &access{root: b.root}
	if unix.Access(b.dir, unix.R_OK|unix.X_OK) != nil {
		_ = os.Chmod(b.dir, 0o755) // no snapshot holds the mode of the workspace itself
	}
	return a, func() {
		a.revoke()
		b.mu.Unlock()
	}
}

// changes lists what differs from the baseline, in order of path. It reads only
// the files whose stamps have changed, or were too recent to be trusted.
func (b *baseline) changes(ctx context.Context, quota int64) ([]wire.Entry, error) {
	access, leave := b.enter()
	defer leave()
	began := time.Now()
	s := scan{access: access, found: make([]stamped, 0, len(b.records))}
	if err := s.folder(unix.AT_FDCWD, b.dir, "."); err != nil {
		return nil, err
	}
	if quota > 0 && s.bytes > quota {
		message := fmt.Sprintf("the workspace holds %d bytes, over the quota of %d; remove files, or keep them in /tmp", s.bytes, quota)
		return nil, &wire.Fault{Code: wire.TooLarge, Message: message}
	}

	b.scans++
	for _, found := range s.found {
		r := b.record(found.name)
		if r.stamp != found.stamp {
			entry, err := b.examine(ctx, access, found)
			if err != nil {
				if err = unlessElusive(found.name, err); err != nil {
					return nil, err
				}
				continue
			}
			r.current, r.stamp = entry, stamp{}
			if found.settled(began) {
				r.stamp = found.stamp
			}
		}
		r.scan = b.scans
	}
	return b.differences(), nil
}

func (b *baseline) differences() (changes []wire.Entry) {
	for name, r := range b.records {
		switch {
		case r.scan == b.scans && r.current != r.stored:
			changes = append(changes, r.current)
		case r.scan == b.scans:
		case r.stored.Kind != 0:
			changes = append(changes, wire.Entry{Path: wire.Name(name), Kind: wire.KindRemoved})
		default:
			delete(b.records, name)
		}
	}
	slices.SortFunc(changes, func(a, b wire.Entry) int { return cmp.Compare(a.Path, b.Path) })
	return changes
}

func (b *baseline) examine(ctx context.Context, access *access, found stamped) (wire.Entry, error) {
	name, mode := wire.Name(found.name), fs.FileMode(found.mode).Perm()
	switch found.mode & unix.S_IFMT {
	case unix.S_IFDIR:
		return wire.Entry{Path: name, Kind: wire.KindDir, Mode: uint32(mode)}, nil
	case unix.S_IFLNK:
		target, err := b.root.Readlink(found.name)
		return wire.Entry{Path: name, Kind: wire.KindSymlink, Target: wire.Name(target)}, err
	}
	access.grant(found.name, mode, 0o400)
	f, err := b.root.OpenFile(found.name, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return wire.Entry{}, err
	}
	defer f.Close()
	buffer := buffers.Get().(*[64 << 10]byte)
	defer buffers.Put(buffer)
	hash := sha256.New()
	size, err := io.CopyBuffer(hash, cancellable{ctx, io.LimitReader(f, found.size)}, buffer[:])
	return wire.Entry{Path: name, Kind: wire.KindFile, Mode: uint32(mode), Size: size, SHA256: hex.EncodeToString(hash.Sum(nil))}, err
}

func (b *baseline) acknowledge(entries []wire.Entry) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, entry := range entries {
		b.fold(entry)
	}
}

func (b *baseline) fold(entry wire.Entry) {
	switch entry.Kind {
	case wire.KindRemoved:
		delete(b.records, string(entry.Path))
		return
	case wire.KindSymlink:
		entry.Mode = 0
	}
	r := b.record(string(entry.Path))
	if r.stored = entry; r.current == entry {
		r.stored = r.current // shares its strings
	}
}

// open opens a regular file whatever its mode, and those of the folders above it.
func (b *baseline) open(name string) (*os.File, wire.Entry, error) {
	access, leave := b.enter()
	defer leave()
	resolved, err := b.resolve(wire.File{Path: wire.Name(name)})
	if err != nil {
		return nil, wire.Entry{}, err
	}
	access.reach(resolved, 0o500)
	info, err := b.root.Lstat(resolved)
	if err != nil {
		return nil, wire.Entry{}, explain(name, err)
	}
	if !info.Mode().IsRegular() {
		return nil, wire.Entry{}, &wire.Fault{Code: wire.NotFound, Message: name + " is not a regular file"}
	}
	access.grant(resolved, info.Mode().Perm(), 0o400)
	return b.workspace.open(resolved)
}
