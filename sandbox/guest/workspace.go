//go:build linux

package guest

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"toolgate/sandbox/internal/wire"
)

// A workspace performs the file operations. It resolves a name to judge it,
// and then works through os.Root, so that a link swapped in meanwhile cannot
// lead outside, to the guest's own entries in /proc for instance.
type workspace struct {
	dir       string
	root      *os.Root
	documents *documents
	editing   sync.Mutex
}

func openWorkspace(dir string) (*workspace, error) {
	root, err := os.OpenRoot(dir)
	return &workspace{dir: dir, root: root}, err
}

// explain words a failure of the system for a model.
func explain(name string, err error) error {
	errno, ok := errors.AsType[unix.Errno](err)
	switch {
	case !ok:
		return err
	case errno == unix.ENOENT:
		return &wire.Fault{Code: wire.NotFound, Message: name + " does not exist"}
	case errno == unix.ENOTDIR || errno == unix.EEXIST:
		return &wire.Fault{Code: wire.NotFound, Message: name + " lies below something that is not a folder"}
	case errno == unix.ENOSPC:
		return &wire.Fault{Code: wire.TooLarge, Message: name + " does not fit: the workspace is at its size limit; remove files first"}
	case errno == unix.EROFS:
		return fmt.Errorf("%s cannot be changed: the workspace is read-only", name)
	}
	return fmt.Errorf("%s: %w", name, errno)
}

func describe(name string, info fs.FileInfo) wire.Entry {
	entry := wire.Entry{Path: wire.Name(name), Kind: wire.KindFile, Mode: uint32(info.Mode().Perm())}
	switch {
	case info.IsDir():
		entry.Kind = wire.KindDir
	case info.Mode()&fs.ModeSymlink != 0:
		entry.Kind = wire.KindSymlink
	default:
		entry.Size = min(info.Size(), wire.MaxFileSize)
	}
	return entry
}

func (w *workspace) stat(file wire.File) (wire.Reply, error) {
	name, err := w.resolve(file)
	if err != nil {
		return wire.Reply{}, err
	}
	info, err := w.root.Stat(name)
	if err != nil {
		return wire.Reply{}, explain(name, err)
	}
	return wire.Reply{Entry: describe(name, info)}, nil
}

// open opens a regular file or a folder, and does not wait for a FIFO's writer.
func (w *workspace) open(name string) (*os.File, wire.Entry, error) {
	f, err := w.root.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, wire.Entry{}, explain(name, err)
	}
	info, err := f.Stat()
	if err == nil && !info.Mode().IsRegular() && !info.IsDir() {
		err = fmt.Errorf("%s is a FIFO or a device, not a regular file", name)
	}
	if err != nil {
		_ = f.Close()
		return nil, wire.Entry{}, err
	}
	return f, describe(name, info), nil
}

func (w *workspace) write(file wire.File, contents io.Reader) error {
	name, err := w.resolve(file)
	if err != nil {
		return err
	}
	if strings.HasSuffix(string(file.Path), "/") {
		return fmt.Errorf("%s names a folder; add the name of the file", file.Path)
	}
	return explain(name, w.overwrite(name, contents, file.Size))
}

// overwrite writes a file as a person would, keeping its mode and respecting it.
func (w *workspace) overwrite(name string, contents io.Reader, size int64) error {
	info, err := w.root.Lstat(name)
	switch {
	case err != nil:
		if err := w.root.MkdirAll(path.Dir(name), 0o755); err != nil {
			return err
		}
		return w.replace(name, 0o644, contents, size)
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is a folder or a special file; choose another path", name)
	case info.Mode()&0o200 == 0:
		return fmt.Errorf("%s is read-only; change its mode first", name)
	}
	return w.replace(name, info.Mode().Perm(), contents, size)
}

// replace puts a whole new file at name, or leaves what was there.
func (w *workspace) replace(name string, mode fs.FileMode, contents io.Reader, size int64) error {
	temporary := path.Join(path.Dir(name), ".writing-"+rand.Text())
	err := w.create(temporary, mode, contents, size)
	if err == nil {
		err = w.root.Rename(temporary, name)
	}
	if err != nil {
		_ = w.root.Remove(temporary)
	}
	return err
}

func (w *workspace) create(name string, mode fs.FileMode, contents io.Reader, size int64) error {
	f, err := w.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.CopyN(f, contents, size)
	return cmp.Or(err, f.Chmod(mode), f.Close())
}
