//go:build linux && (amd64 || arm64)

package native

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"toolgate/sandbox"
	"toolgate/sandbox/internal/launch"
)

const (
	// staging is where the new root is put together. Any folder that every host has will do.
	staging = "/dev"

	inert    = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV
	readOnly = inert | unix.MOUNT_ATTR_RDONLY
)

var (
	devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}

	deviceLinks = []entry{
		{Path: "/dev/fd", Link: "/proc/self/fd"},
		{Path: "/dev/stdin", Link: "/proc/self/fd/0"},
		{Path: "/dev/stdout", Link: "/proc/self/fd/1"},
		{Path: "/dev/stderr", Link: "/proc/self/fd/2"},
		{Path: "/dev/ptmx", Link: "pts/ptmx"},
	}

	ownFiles = map[string]string{
		"/etc/passwd":        fmt.Sprintf("sandbox:x:%d:%[1]d::/tmp:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n", launch.User),
		"/etc/group":         fmt.Sprintf("sandbox:x:%d:\nnogroup:x:65534:\n", launch.User),
		"/etc/hosts":         "127.0.0.1 localhost " + launch.Hostname + "\n::1 localhost\n",
		"/etc/hostname":      launch.Hostname + "\n",
		"/etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
	}
)

// A rootFS is a sandbox's file system under construction.
type rootFS struct {
	plan
	links  []entry
	mounts []detached
}

// A detached mount is not yet part of any tree.
type detached struct {
	path string // where it belongs
	tree *os.File
}

// gather takes hold of all that comes from the host, while the builder is
// still the user who can reach it.
func (r *rootFS) gather() error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	for _, e := range append(append(r.View, r.Cgroups...), deviceLinks...) {
		if e.Link != "" {
			r.links = append(r.links, e)
			continue
		}
		// What has been uninstalled since the start, or is private, is left out.
		err := r.take(e.Source, e.Path, readOnly)
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.EACCES) {
			return err
		}
	}
	for _, device := range devices {
		if err := r.take(device, device, unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_RDONLY); err != nil {
			return err
		}
	}
	if r.Shifted {
		r.mounts = append(r.mounts, detached{sandbox.Workspace, os.NewFile(shiftedFD, r.Spec.Mount)})
	} else if r.Spec.Mount != "" {
		return r.take(r.Spec.Mount, sandbox.Workspace, workspaceFlags(r.Spec))
	}
	return nil
}

func (r *rootFS) take(source, path string, flags uint64) error {
	tree, err := detach(source, unix.MountAttr{Attr_set: flags})
	if err == nil {
		r.mounts = append(r.mounts, detached{path, tree})
	}
	return err
}

func workspaceFlags(spec sandbox.Spec) uint64 {
	if spec.ReadOnly {
		return readOnly
	}
	return inert
}

// detach copies the mounts at and below a path, and restricts them all.
func detach(path string, attributes unix.MountAttr) (*os.File, error) {
	fd, err := unix.OpenTree(unix.AT_FDCWD, path, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
	if err != nil {
		return nil, &fs.PathError{Op: "open_tree", Path: path, Err: err}
	}
	attributes.Propagation = unix.MS_PRIVATE
	if err := unix.MountSetattr(fd, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &attributes); err != nil {
		unix.Close(fd)
		return nil, &fs.PathError{Op: "mount_setattr", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

// assemble builds the new root, enters it and lets go of the host's.
func (r *rootFS) assemble() error {
	unix.Umask(0o022)
	if err := mountNew("tmpfs", "/", unix.MS_NODEV, "mode=755"); err != nil {
		return err
	}
	if err := errors.Join(r.mountOwn(), r.attach(), r.writeFiles()); err != nil {
		return err
	}
	if err := unix.Chdir(staging); err != nil {
		return err
	}
	// This stacks the old root on the new, from where it can be unmounted.
	if err := unix.PivotRoot(".", "."); err != nil {
		return fmt.Errorf("pivot_root: %w", err)
	}
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil {
		return fmt.Errorf("unmounting the host's root: %w", err)
	}
	if err := unix.MountSetattr(unix.AT_FDCWD, "/", 0, &unix.MountAttr{Attr_set: readOnly}); err != nil {
		return fmt.Errorf("making the root read-only: %w", err)
	}
	return os.Chdir(sandbox.Workspace)
}

// mountOwn mounts the file systems that are the sandbox's alone.
func (r *rootFS) mountOwn() error {
	err := errors.Join(
		mountNew("proc", "/proc", unix.MS_NODEV|unix.MS_NOEXEC, ""),
		mountNew("devpts", "/dev/pts", unix.MS_NOEXEC, "newinstance,ptmxmode=0666,max=64"),
		mountScratch("/dev/shm", "1777", launch.ShmSize(r.Limits)),
		mountScratch("/tmp", "1777", launch.TmpSize(r.Limits)),
	)
	if err != nil || r.Spec.Mount != "" {
		return err
	}
	return mountScratch(sandbox.Workspace, "755", r.Limits.Workspace)
}

// mountScratch bounds the number of files too, since empty ones take memory but no space.
func mountScratch(path, mode string, size int64) error {
	options := "mode=" + mode
	if size > 0 {
		options += fmt.Sprintf(",size=%d,nr_inodes=%d", size, 1024+size/2048)
	}
	return mountNew("tmpfs", path, unix.MS_NODEV, options)
}

func mountNew(kind, path string, flags uintptr, options string) error {
	if err := os.MkdirAll(staging+path, 0o755); err != nil {
		return err
	}
	if err := unix.Mount(kind, staging+path, kind, flags|unix.MS_NOSUID, options); err != nil {
		return &fs.PathError{Op: "mount", Path: path, Err: err}
	}
	return nil
}

func (r *rootFS) attach() error {
	for _, m := range r.mounts {
		info, err := m.tree.Stat()
		if err != nil {
			return err
		}
		if info.IsDir() {
			err = os.MkdirAll(staging+m.path, 0o755)
		} else {
			err = writeFile(m.path, "")
		}
		if err != nil {
			return err
		}
		if err := unix.MoveMount(int(m.tree.Fd()), "", unix.AT_FDCWD, staging+m.path, unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
			return &fs.PathError{Op: "move_mount", Path: m.path, Err: err}
		}
	}
	return nil
}

func (r *rootFS) writeFiles() error {
	for path, text := range ownFiles {
		if err := writeFile(path, text); err != nil {
			return err
		}
	}
	for _, e := range r.links {
		if err := os.MkdirAll(filepath.Dir(staging+e.Path), 0o755); err != nil {
			return err
		}
		if err := os.Symlink(e.Link, staging+e.Path); err != nil {
			return err
		}
	}
	return nil
}

func writeFile(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(staging+path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(staging+path, []byte(text), 0o644)
}
