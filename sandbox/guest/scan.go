//go:build linux

package guest

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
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

// sum is the stamp in the form that is kept. It is the same in every guest.
func (s stamp) sum() uint64 {
	raw := make([]byte, 0, 40)
	for _, n := range [...]uint64{s.inode, uint64(s.size), uint64(s.mtime), uint64(s.ctime), uint64(s.mode)} {
		raw = binary.LittleEndian.AppendUint64(raw, n)
	}
	hash := fnv.New64a()
	_, _ = hash.Write(raw)
	return hash.Sum64()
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

// A scan finds the stamps of all that is in a workspace, and decides what to leave out.
type scan struct {
	wire.Scan
	access  *access
	found   []*stamped
	crowded string // the folder that is being left out for holding too much
}

type stamped struct {
	name string
	stamp
	shared  identity // of a file with several names
	link    string   // the first of those names, if this is a further one
	omitted string   // why it is left out
	removed bool     // it is only in the baseline
	record  *record
}

type identity struct{ device, inode uint64 }

func (s *stamped) isFile() bool { return s.mode&unix.S_IFMT == unix.S_IFREG && s.omitted == "" }

var errTooManyEntries = &wire.Fault{
	Code:    wire.TooLarge,
	Message: "the workspace has over 100,000 files and folders; remove some, or keep them in /tmp",
}

// folder adds all that is below a folder, which is called base in its parent.
// It returns why the folder must be left out, if it must.
func (s *scan) folder(parent int, base, name string, rules ignoreRules) (omitted string, err error) {
	fd, err := unix.Openat(parent, base, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return excuse(name, err)
	}
	dir := os.NewFile(uintptr(fd), name)
	defer dir.Close()
	children, err := dir.Readdirnames(-1)
	if err != nil {
		return excuse(name, err)
	}
	if slices.ContainsFunc(children, func(child string) bool { return len(name)+1+len(child) > wire.MaxPath }) {
		return wire.TooDeep, nil
	}
	if s.Ignore {
		rules = rules.within(fd, name, children, s.Keep)
	}
	for _, child := range children {
		if err := s.add(fd, child, below(name, child), rules); err != nil {
			return "", err
		}
		if s.crowded != "" && isWithin(name, s.crowded) {
			break
		}
	}
	return "", nil
}

func (s *scan) add(parent int, base, name string, rules ignoreRules) error {
	var st unix.Stat_t
	err := unix.Fstatat(parent, base, &st, unix.AT_SYMLINK_NOFOLLOW)
	found, kind := &stamped{name: name, stamp: stampOf(&st)}, st.Mode&unix.S_IFMT
	switch {
	case err != nil:
		found.omitted, err = excuse(name, err)
		if found.omitted != wire.Unreadable {
			return err
		}
	case rules.ignore(name, kind == unix.S_IFDIR):
		found.omitted = wire.Ignored
	case kind != unix.S_IFREG && kind != unix.S_IFDIR && kind != unix.S_IFLNK:
		found.omitted = wire.Special
	case st.Size > wire.MaxFileSize:
		found.omitted = wire.OverQuota
	case kind == unix.S_IFREG && st.Nlink > 1 && !s.Plain:
		found.shared = identity{st.Dev, st.Ino}
	case kind == unix.S_IFDIR:
		s.access.grant(name, fs.FileMode(st.Mode).Perm(), 0o500)
		if found.omitted, err = s.folder(parent, base, name, rules); err != nil {
			return err
		}
	}
	return s.note(found)
}

// note adds a path, after all that is below it.
func (s *scan) note(found *stamped) error {
	switch {
	case found.name == s.crowded:
		found.omitted, s.crowded = wire.Crowded, ""
	case s.crowded != "" && isWithin(found.name, s.crowded):
		return nil
	case !s.Plain || found.omitted == "":
	case found.omitted == wire.TooDeep || found.omitted == wire.OverQuota:
		return &wire.Fault{Code: wire.TooLarge, Message: fmt.Sprintf("%.100s is too deep or too large to be kept; remove it", found.name)}
	default:
		return nil
	}
	s.found = append(s.found, found)
	if len(s.found) > wire.MaxEntries {
		return s.thin()
	}
	return nil
}

// thin leaves out the folder that is most to blame for there being too many
// entries: the deepest that holds half of them, or else the fullest.
func (s *scan) thin() error {
	held := map[string]int{}
	for _, found := range s.found {
		for dir := path.Dir(found.name); dir != "."; dir = path.Dir(dir) {
			held[dir]++
		}
	}
	worst, half := "", wire.MaxEntries/2+1
	for dir, n := range held {
		if cmp.Or(cmp.Compare(min(n, half), min(held[worst], half)), cmp.Compare(len(dir), len(worst)), cmp.Compare(dir, worst)) > 0 {
			worst = dir
		}
	}
	if s.Plain || held[worst] < wire.MaxEntries/100 {
		return errTooManyEntries
	}
	s.found = slices.DeleteFunc(s.found, func(found *stamped) bool { return found.name != worst && isWithin(found.name, worst) })
	if i := slices.IndexFunc(s.found, func(found *stamped) bool { return found.name == worst }); i >= 0 {
		s.found[i].omitted = wire.Crowded
	} else {
		s.crowded = worst // the scan is still inside it
	}
	return nil
}

func isWithin(name, folder string) bool {
	return strings.HasPrefix(name, folder) && (len(name) == len(folder) || name[len(folder)] == '/')
}

// order sorts by path, and points each further name of a file to its first.
func (s *scan) order() {
	slices.SortFunc(s.found, func(a, b *stamped) int { return strings.Compare(a.name, b.name) })
	first := map[identity]string{}
	for _, found := range s.found {
		if found.shared != (identity{}) {
			found.link = first[found.shared]
			if found.link == "" {
				first[found.shared] = found.name
			}
		}
	}
}

// fit leaves out files until the rest are within the quota: first those that
// have grown most beyond the size at which they are held, and then the largest.
func (s *scan) fit() error {
	var total int64
	var files []*stamped
	for _, found := range s.found {
		if found.isFile() && found.link == "" {
			total, files = total+found.size, append(files, found)
		}
	}
	if s.Quota == 0 || total <= s.Quota {
		return nil
	}
	if s.Plain {
		message := fmt.Sprintf("the workspace holds %d bytes, over the quota of %d; remove files, or keep them in /tmp", total, s.Quota)
		return &wire.Fault{Code: wire.TooLarge, Message: message}
	}
	growth := func(f *stamped) int64 { return max(f.size-f.record.held, 0) }
	slices.SortStableFunc(files, func(a, b *stamped) int {
		return cmp.Or(cmp.Compare(growth(b), growth(a)), cmp.Compare(b.size, a.size))
	})
	for _, f := range files {
		if total > s.Quota {
			f.omitted, total = wire.OverQuota, total-cmp.Or(growth(f), f.size)
		}
	}
	return nil
}

// excuse turns the error of a path that changed under the scan, or that belongs
// to another user of a mounted folder, into a reason to leave it out.
func excuse(name string, err error) (reason string, _ error) {
	if errors.Is(err, fs.ErrPermission) {
		return wire.Unreadable, nil
	}
	for _, elusive := range []error{unix.ENOENT, unix.ENOTDIR, unix.ELOOP, unix.EINVAL, unix.ENXIO, unix.EISDIR, unix.EAGAIN} {
		if errors.Is(err, elusive) {
			return wire.Busy, nil
		}
	}
	return "", explain(name, err)
}
