//go:build linux

package guest

import (
	"context"
	"crypto/sha256"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"toolgate/sandbox/internal/wire"
)

// busyGCPercent paces the collector while records are made by the thousand, and nearly all live on.
const busyGCPercent = 200

// A baseline is the state of the workspace that the proxy has stored.
type baseline struct {
	*workspace

	mu       sync.Mutex
	records  map[string]*record
	scans    int
	reported []wire.Entry // by the last scan, unless the baseline has moved since
}

// A record is what is known of one path.
type record struct {
	stored  wire.Entry // in the baseline, unless its Kind is 0
	held    int64      // the size at which it was last stored, even if it has been left out since
	current wire.Entry // as last read
	stamp   uint64     // under which current can be trusted; zero if it cannot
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

// expect sizes an empty baseline for n paths.
func (b *baseline) expect(n int) {
	if len(b.records) == 0 {
		b.records = make(map[string]*record, n)
	}
}

// enter takes the lock and returns an access, until leave is called.
func (b *baseline) enter() (a *access, leave func()) {
	b.mu.Lock()
	usual := debug.SetGCPercent(busyGCPercent)
	a = &access{root: b.root}
	if unix.Access(b.dir, unix.R_OK|unix.X_OK) != nil {
		_ = os.Chmod(b.dir, 0o755) // no snapshot holds the mode of the workspace itself
	}
	return a, func() {
		a.revoke()
		debug.SetGCPercent(usual)
		b.mu.Unlock()
	}
}

// changes reports what differs from the baseline, in order of path, with the
// contents that options carry. It reads only the files whose stamps have changed,
// or were too recent to be trusted.
func (b *baseline) changes(ctx context.Context, options wire.Scan, report func(wire.Entry, []byte) error) error {
	access, leave := b.enter()
	defer leave()
	reader := examiner{ctx: ctx, Scan: options, access: access, began: time.Now(), firsts: map[string]wire.Entry{}, sha: sha256.New()}
	found, err := b.survey(access, options)
	if err != nil {
		return err
	}
	b.reported = nil
	for _, found := range found {
		r := found.record
		entry, contents, err := reader.examine(found, r)
		if err != nil {
			return err
		}
		if entry == r.stored && !options.Full || entry.Kind == wire.KindRemoved && r.stored.Kind == 0 {
			continue
		}
		if entry.Kind == wire.KindFile && !options.Plain {
			entry.Stamp = r.stamp
		}
		b.reported = append(b.reported, entry)
		if err := report(entry, contents); err != nil {
			return err
		}
	}
	return nil
}

// survey lists all paths that are in the workspace or the baseline, and sees that each has a record.
func (b *baseline) survey(access *access, options wire.Scan) ([]*stamped, error) {
	s := scan{Scan: options, access: access, found: make([]*stamped, 0, len(b.records))}
	omitted, err := s.folder(unix.AT_FDCWD, b.dir, ".", ignoreRules{})
	if err != nil {
		return nil, err
	}
	if omitted != "" {
		return nil, explain(b.dir, unix.EACCES)
	}
	b.scans++
	b.expect(len(s.found))
	for _, found := range s.found {
		found.record = b.record(found.name)
		found.record.scan = b.scans
	}
	for name, r := range b.records {
		switch {
		case r.scan == b.scans:
		case r.stored.Kind != 0:
			s.found = append(s.found, &stamped{name: name, removed: true, record: r})
		default:
			delete(b.records, name)
		}
	}
	s.order()
	return s.found, s.fit()
}

// acknowledge folds entries, and with rest also what the last scan reported of other paths.
func (b *baseline) acknowledge(entries []wire.Entry, rest bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	reported, given := b.reported, map[wire.Name]bool{}
	for _, entry := range entries {
		b.fold(entry)
		given[entry.Path] = true
	}
	for _, entry := range reported {
		if rest && !given[entry.Path] {
			b.fold(entry)
		}
	}
}

// fold moves the baseline. An entry's stamp, which may be an earlier guest's,
// saves reading the file for as long as it holds.
func (b *baseline) fold(entry wire.Entry) {
	b.reported = nil
	switch entry.Kind {
	case wire.KindRemoved:
		delete(b.records, string(entry.Path))
		return
	case wire.KindSymlink:
		entry.Mode = 0
	}
	r, stamp := b.record(string(entry.Path)), entry.Stamp
	entry.Stamp = 0
	if r.current == entry {
		entry = r.current // shares its strings
	}
	if stamp != 0 && entry.Link == "" {
		r.current, r.stamp = entry, stamp
	}
	if entry.Kind != wire.KindOmitted {
		r.held = entry.Size
	}
	r.stored = entry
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
