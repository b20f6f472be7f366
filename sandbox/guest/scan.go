//go:build linux

package guest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"toolgate/sandbox/internal/wire"
)

// A stamp is all that the system tells of a path without reading it. No
// program can change a file and keep its ctime, except within one tick.
type stamp struct {
	inode        uint64
	size         int64
	mtime, ctime int64
	mode         uint32
}

func stampOf(st *unix.Stat_t) stamp {
	return stamp{st.Ino, st.Size, st.Mtim.Nano(), st.Ctim.Nano(), st.Mode}
}

// settled reports whether a change made after now must give another stamp.
// Most file systems have a tick of a few milliseconds; some, of a second or two.
func (s stamp) settled(now time.Time) bool {
	tick := 50 * time.Millisecond
	if s.ctime%int64(time.Second) == 0 {
		tick = 3 * time.Second
	}
	return s.ctime < now.Add(-tick).UnixNano()
}

// A scan finds the stamps of all the files, folders and links in a workspace.
type scan struct {
	access *access
	found  []stamped
	bytes  int64
}

type stamped struct {
	name string
	stamp
}

var errTooManyEntries = &wire.Fault{
	Code:    wire.TooLarge,
	Message: "the workspace has over 100,000 files and folders; remove some, or keep them in /tmp",
}

// folder adds all that is below a folder, which is called base in its parent.
func (s *scan) folder(parent int, base, name string) error {
	fd, err := unix.Openat(parent, base, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return unlessElusive(name, err)
	}
	dir := os.NewFile(uintptr(fd), name)
	defer dir.Close()
	children, err := dir.Readdirnames(-1)
	if err != nil {
		return unlessElusive(name, err)
	}
	for _, child := range children {
		if err := s.add(fd, child, below(name, child)); err != nil {
			return err
		}
	}
	return nil
}

func (s *scan) add(parent int, base, name string) error {
	var st unix.Stat_t
	if err := unix.Fstatat(parent, base, &st, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return unlessElusive(name, err)
	}
	kind := st.Mode & unix.S_IFMT
	switch {
	case kind != unix.S_IFREG && kind != unix.S_IFDIR && kind != unix.S_IFLNK:
		return nil
	case len(s.found) == wire.MaxEntries:
		return errTooManyEntries
	case len(name) > wire.MaxPath || st.Size > wire.MaxFileSize:
		return &wire.Fault{Code: wire.TooLarge, Message: fmt.Sprintf("%.100s is too deep or too large to be kept; remove it", name)}
	}
	s.found = append(s.found, stamped{name, stampOf(&st)})
	switch kind {
	case unix.S_IFREG:
		s.bytes += st.Size
	case unix.S_IFDIR:
		s.access.grant(name, fs.FileMode(st.Mode).Perm(), 0o500)
		return s.folder(parent, base, name)
	}
	return nil
}

// unlessElusive drops the error of a path that changed under the scan, or that
// belongs to another user of a mounted folder.
func unlessElusive(name string, err error) error {
	for _, elusive := range []error{unix.ENOENT, unix.ENOTDIR, unix.ELOOP, unix.EINVAL, unix.ENXIO, unix.EACCES} {
		if errors.Is(err, elusive) {
			return nil
		}
	}
	return explain(name, err)
}
