//go:build linux

package guest

import (
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// An access lets the guest past modes that shut out the owner, as it has no
// capability that would. It widens them for a while and then puts them back.
type access struct {
	root    *os.Root
	widened []widened
	folder  *os.File // the last that parent opened
	name    string   // of folder
}

type widened struct {
	name string
	mode fs.FileMode
}

// grant adds the bits in need to a path that has the given mode. If it cannot,
// the operation that needed them reports the failure.
func (a *access) grant(name string, mode, need fs.FileMode) {
	if mode&need != need && a.root.Chmod(name, mode|need) == nil {
		a.widened = append(a.widened, widened{name, mode})
	}
}

// reach grants need on each folder that leads to name, and reports whether they
// all exist and none is a link.
func (a *access) reach(name string, need fs.FileMode) bool {
	for i := range len(name) {
		if name[i] != '/' {
			continue
		}
		info, err := a.root.Lstat(name[:i])
		if err != nil || !info.IsDir() {
			return false
		}
		a.grant(name[:i], info.Mode().Perm(), need)
	}
	return true
}

// parent returns a descriptor of the folder that holds name, and name's last
// element. The folder stays open for its other files, which mostly come next.
func (a *access) parent(name string) (fd int, base string, err error) {
	dir, base := split(name)
	if !a.isOpen(dir) {
		_ = a.folder.Close()
		a.name = dir
		if a.folder, err = a.root.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY, 0); err != nil {
			return 0, "", err
		}
	}
	return int(a.folder.Fd()), base, nil
}

// split is path.Dir and path.Base for a path that is clean already.
func split(name string) (dir, base string) {
	if i := strings.LastIndexByte(name, '/'); i >= 0 {
		return name[:i], name[i+1:]
	}
	return ".", name
}

func (a *access) isOpen(dir string) bool { return a.folder != nil && a.name == dir }

// revoke puts the modes back, the innermost first.
func (a *access) revoke() {
	_ = a.folder.Close()
	slices.SortFunc(a.widened, func(x, y widened) int { return strings.Compare(y.name, x.name) })
	for _, w := range a.widened {
		_ = a.root.Chmod(w.name, w.mode)
	}
	a.widened = nil
}

// forget leaves a path's mode to whoever replaces it.
func (a *access) forget(name string) {
	a.widened = slices.DeleteFunc(a.widened, func(w widened) bool {
		return w.name == name
	})
}
