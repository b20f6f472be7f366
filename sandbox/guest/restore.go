//go:build linux

package guest

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"toolgate/sandbox/internal/wire"
)

// pageSize is the size of the holes that a restore makes, so that no file takes
// more room than it did when it was saved.
const pageSize = 4096

// A restorer applies one list of changes.
type restorer struct {
	*baseline
	access   *access
	contents io.LimitedReader // what is left of the present file's
	written  stamp            // of the last file
	buffer   [16 * pageSize]byte
}

// restore applies changes, which are in order of path so that a folder comes
// before all that it holds. It goes on past those that fail, and lists them.
func (b *baseline) restore(changes []wire.Entry, contents io.Reader) (reply wire.Reply, err error) {
	access, leave := b.enter()
	defer leave()
	if errors.Is(unix.Access(b.dir, unix.W_OK), unix.EACCES) {
		_ = os.Chmod(b.dir, 0o755)
	}
	r := &restorer{baseline: b, access: access, contents: io.LimitedReader{R: contents}}
	failed := map[wire.Name]bool{}
	fail := func(i int, err error) {
		failed[changes[i].Path], reply.Skipped = true, append(reply.Skipped, i)
		reply.Why = cmp.Or(reply.Why, faultFrom(explain(string(changes[i].Path), err)))
	}
	r.makeRoom(changes, fail)
	b.expect(len(changes))

	stamps := make([]stamp, len(changes))
	for i, entry := range changes {
		if entry.Kind == wire.KindRemoved {
			continue
		}
		r.contents.N, r.written, err = contentSize(entry), stamp{}, unix.ENOENT
		if !failed[entry.Link] {
			err = r.put(entry)
		}
		if err != nil {
			fail(i, err)
			if _, err := io.CopyN(io.Discard, &r.contents, r.contents.N); err != nil {
				return reply, err
			}
			continue
		}
		entry.Stamp, stamps[i] = 0, r.written
		b.record(string(entry.Path)).stamp = 0
		b.fold(entry)
	}
	now := time.Now()
	for i, entry := range changes {
		if stamps[i] != (stamp{}) && stamps[i].settled(now) {
			entry.Stamp = stamps[i].sum()
			b.fold(entry)
		}
	}
	return reply, nil
}

// contentSize is how many bytes follow for an entry that is to be restored.
func contentSize(entry wire.Entry) int64 {
	if entry.Link != "" {
		return 0
	}
	return entry.Size
}

// makeRoom makes the removals. If the new files do not fit beside those that
// they replace, it removes those too.
func (r *restorer) makeRoom(changes []wire.Entry, fail func(int, error)) {
	need := int64(1 << 20)
	for _, entry := range changes {
		need += contentSize(entry) + pageSize
	}
	var disk unix.Statfs_t
	tight := unix.Statfs(r.dir, &disk) != nil || disk.Bavail*uint64(disk.Bsize) < uint64(need)
	for i, entry := range slices.Backward(changes) {
		name := string(entry.Path)
		makesRoom := tight && entry.Kind == wire.KindFile && r.records[name] != nil
		if entry.Kind != wire.KindRemoved && !makesRoom {
			continue
		}
		var err error
		if r.access.reach(name, 0o700) {
			err = r.remove(name)
		}
		switch {
		case entry.Kind != wire.KindRemoved: // put tries again
		case err != nil:
			fail(i, err)
		default:
			r.fold(entry)
		}
	}
}

// remove removes a path and all below it, whatever their modes.
func (r *restorer) remove(name string) error {
	defer r.access.forget(name)
	info, err := r.root.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil && info.IsDir() {
		r.access.grant(name, info.Mode().Perm(), 0o700)
		for _, child := range r.children(name) {
			if err := r.remove(below(name, child.Name())); err != nil {
				return err
			}
		}
	}
	return r.root.Remove(name)
}

// put first tries for an empty place, which is all that a new sandbox has.
func (r *restorer) put(entry wire.Entry) error {
	name := string(entry.Path)
	if dir, _ := split(name); !r.access.isOpen(dir) && !r.access.reach(name, 0o700) {
		if err := r.put(wire.Entry{Path: wire.Name(dir), Kind: wire.KindDir, Mode: 0o755}); err != nil {
			return err
		}
	}
	if err := r.make(name, entry); !errors.Is(err, fs.ErrExist) {
		return err
	}
	switch info, err := r.root.Lstat(name); {
	case err == nil && info.IsDir() && entry.Kind == wire.KindDir:
		return r.setFolderMode(name, fs.FileMode(entry.Mode))
	case err == nil && info.Mode().IsRegular() && entry.Kind == wire.KindFile:
		temporary := below(path.Dir(name), ".writing-"+rand.Text())
		if err := r.make(temporary, entry); err != nil {
			return err
		}
		defer r.root.Remove(temporary) //nolint:errcheck // it stays only if the rename failed, or was onto the same file
		return r.root.Rename(temporary, name)
	}
	if err := r.remove(name); err != nil {
		return err
	}
	return r.make(name, entry)
}

// make creates an entry under a name, or fails with fs.ErrExist before it has read any contents.
func (r *restorer) make(name string, entry wire.Entry) error {
	dir, base, err := r.access.parent(name)
	switch {
	case err != nil:
		return err
	case entry.Kind == wire.KindSymlink:
		return unix.Symlinkat(string(entry.Target), dir, base)
	case entry.Link != "":
		r.access.reach(string(entry.Link), 0o700)
		return r.root.Link(string(entry.Link), name)
	case entry.Kind == wire.KindDir:
		if err := unix.Mkdirat(dir, base, 0o700); err != nil {
			return err
		}
		return r.setFolderMode(name, fs.FileMode(entry.Mode))
	}
	fd, err := unix.Openat(dir, base, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, entry.Mode)
	if err != nil {
		return err
	}
	if err = cmp.Or(r.fill(fd, entry), unix.Close(fd)); err != nil {
		_ = unix.Unlinkat(dir, base, 0)
	}
	return err
}

func (r *restorer) fill(fd int, entry wire.Entry) error {
	for offset := int64(0); offset < entry.Size; {
		n, err := io.ReadFull(&r.contents, r.buffer[:min(int64(len(r.buffer)), entry.Size-offset)])
		if err == nil {
			err = writeSparse(fd, r.buffer[:n], offset)
		}
		if err != nil {
			return err
		}
		offset += int64(n)
	}
	written := stampAt(fd)
	if written.size != entry.Size || written.mode&uint32(fs.ModePerm) != entry.Mode { // by a last hole, or the umask
		if err := cmp.Or(unix.Ftruncate(fd, entry.Size), unix.Fchmod(fd, entry.Mode)); err != nil {
			return err
		}
		written = stampAt(fd)
	}
	r.written = written
	return nil
}

var zeros [pageSize]byte

// writeSparse writes data, which begins on a page, except for its pages of zeros.
func writeSparse(fd int, data []byte, offset int64) error {
	isHole := func(at int) bool { return bytes.HasPrefix(zeros[:], data[at:min(at+pageSize, len(data))]) }
	for start := 0; start < len(data); start += pageSize {
		end := start
		for end < len(data) && !isHole(end) {
			end = min(end+pageSize, len(data))
		}
		for start < end {
			n, err := unix.Pwrite(fd, data[start:end], offset+int64(start))
			if err != nil {
				return err
			}
			start += n
		}
	}
	return nil
}

// setFolderMode gives a folder its mode, but keeps it open until the access is revoked.
func (r *restorer) setFolderMode(name string, mode fs.FileMode) error {
	a := r.access
	if i := slices.IndexFunc(a.widened, func(w widened) bool { return w.name == name }); i >= 0 {
		a.widened[i].mode = mode
		return nil
	}
	if mode&0o700 != 0o700 {
		a.widened = append(a.widened, widened{name, mode})
	}
	return r.root.Chmod(name, mode|0o700)
}
