//go:build linux

package guest

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"toolgate/sandbox/internal/wire"
)

// restore applies changes, which are in order of path so that a folder comes
// before all that it holds. Removals go first, to make room.
func (b *baseline) restore(changes []wire.Entry, contents io.Reader) error {
	access, leave := b.enter()
	defer leave()
	if errors.Is(unix.Access(b.dir, unix.W_OK), unix.EACCES) {
		_ = os.Chmod(b.dir, 0o755)
	}
	for _, entry := range slices.Backward(changes) {
		if name := string(entry.Path); entry.Kind == wire.KindRemoved {
			if access.reach(name, 0o700) {
				if err := b.remove(access, name); err != nil {
					return explain(name, err)
				}
			}
			b.fold(entry)
		}
	}
	for _, entry := range changes {
		if entry.Kind != wire.KindRemoved {
			if err := b.put(access, entry, contents); err != nil {
				return explain(string(entry.Path), err)
			}
			b.fold(entry)
		}
	}
	return nil
}

// remove removes a path and all below it, whatever their modes.
func (b *baseline) remove(access *access, name string) error {
	defer access.forget(name)
	info, err := b.root.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil && info.IsDir() {
		access.grant(name, info.Mode().Perm(), 0o700)
		for _, child := range b.children(name) {
			if err := b.remove(access, below(name, child.Name())); err != nil {
				return err
			}
		}
	}
	return b.root.Remove(name)
}

func (b *baseline) put(access *access, entry wire.Entry, contents io.Reader) error {
	name, mode := string(entry.Path), fs.FileMode(entry.Mode)
	if !access.reach(name, 0o700) {
		if err := b.put(access, wire.Entry{Path: wire.Name(path.Dir(name)), Kind: wire.KindDir, Mode: 0o755}, nil); err != nil {
			return err
		}
	}
	info, err := b.root.Lstat(name)
	wasDir, wasFile := err == nil && info.IsDir(), err == nil && info.Mode().IsRegular()
	switch {
	case entry.Kind == wire.KindDir && wasDir:
		return b.setFolderMode(access, name, mode)
	case entry.Kind == wire.KindFile && wasFile && hasRoom(b.dir, entry.Size):
		return b.replace(name, mode, contents, entry.Size)
	}
	if err := b.remove(access, name); err != nil {
		return err
	}
	switch entry.Kind {
	case wire.KindFile:
		return b.create(name, mode, contents, entry.Size)
	case wire.KindSymlink:
		return b.root.Symlink(string(entry.Target), name)
	}
	if err := b.root.Mkdir(name, 0o700); err != nil {
		return err
	}
	return b.setFolderMode(access, name, mode)
}

// setFolderMode gives a folder its mode, but keeps it open until the access is revoked.
func (b *baseline) setFolderMode(access *access, name string, mode fs.FileMode) error {
	if i := slices.IndexFunc(access.widened, func(w widened) bool { return w.name == name }); i >= 0 {
		access.widened[i].mode = mode
		return nil
	}
	if mode&0o700 != 0o700 {
		access.widened = append(access.widened, widened{name, mode})
	}
	return b.root.Chmod(name, mode|0o700)
}

// hasRoom reports whether a new version of a file fits beside the old one.
func hasRoom(dir string, size int64) bool {
	var fs unix.Statfs_t
	return unix.Statfs(dir, &fs) == nil && fs.Bavail*uint64(fs.Bsize) > uint64(size)+1<<20
}
