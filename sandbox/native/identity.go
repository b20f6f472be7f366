//go:build linux && (amd64 || arm64)

package native

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"

	"toolgate/sandbox"
)

const nobody = 65534

// An identity is who a sandbox is to the host. It is never root.
type identity struct {
	uid, gid int
	shifted  *os.File // root's folder as a mount on which its files are uid's; usually nil
}

func privileged() bool { return os.Geteuid() == 0 }

// identify chooses the identity under which a mount's new files belong to its
// owner. An ordinary user can only ever be that user.
func identify(spec sandbox.Spec) (identity, error) {
	who := identity{uid: nobody, gid: nobody}
	if !privileged() {
		who = identity{uid: os.Geteuid(), gid: os.Getegid()}
	}
	if spec.Mount == "" {
		return who, nil
	}
	var folder unix.Stat_t
	if err := unix.Stat(spec.Mount, &folder); err != nil {
		return who, fmt.Errorf("cannot mount %s: %w", spec.Mount, err)
	}
	switch {
	case folder.Mode&unix.S_IFMT != unix.S_IFDIR:
		return who, fmt.Errorf("cannot mount %s: it is not a folder", spec.Mount)
	case !privileged():
		return who, nil
	case folder.Uid != 0:
		return identity{uid: int(folder.Uid), gid: cmp.Or(int(folder.Gid), nobody)}, nil
	}
	var err error
	if who.shifted, err = shift(spec, int(folder.Gid)); err != nil && !spec.ReadOnly {
		return who, fmt.Errorf("%s belongs to root, which a sandbox never is, and it cannot be mounted with its owner mapped (%w); "+
			"give it to an ordinary user with chown", spec.Mount, err)
	}
	return who, nil
}

func (who identity) close() {
	if who.shifted != nil {
		who.shifted.Close()
	}
}

// shift makes a detached mount of root's folder on which root's files are
// nobody's, and what nobody writes is stored as root's.
func shift(spec sandbox.Spec, gid int) (*os.File, error) {
	// A mapping is named by a user namespace, which needs a process: a shell that waits for input.
	holder := exec.Command("/bin/sh")
	holder.Env = []string{}
	holder.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: 0, HostID: nobody, Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: gid, HostID: nobody, Size: 1}},
	}
	input, err := holder.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := holder.Start(); err != nil {
		return nil, err
	}
	defer func() {
		input.Close()
		_ = holder.Wait()
	}()
	mapping, err := os.Open(fmt.Sprintf("/proc/%d/ns/user", holder.Process.Pid))
	if err != nil {
		return nil, err
	}
	defer mapping.Close()
	return detach(spec.Mount, unix.MountAttr{
		Attr_set:  workspaceFlags(spec) | unix.MOUNT_ATTR_IDMAP,
		Userns_fd: uint64(mapping.Fd()),
	})
}
