//go:build linux && (amd64 || arm64)

package native

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// forbidden are the system calls that ordinary programs do without, and that
// lead out of a sandbox or into the least trodden parts of the kernel.
var forbidden = []uint32{
	// Namespaces and mounts.
	unix.SYS_UNSHARE, unix.SYS_SETNS, unix.SYS_CHROOT, unix.SYS_PIVOT_ROOT, unix.SYS_MOUNT, unix.SYS_UMOUNT2,
	unix.SYS_OPEN_TREE, unix.SYS_MOVE_MOUNT, unix.SYS_MOUNT_SETATTR, unix.SYS_FSOPEN, unix.SYS_FSCONFIG,
	unix.SYS_FSMOUNT, unix.SYS_FSPICK, unix.SYS_OPEN_BY_HANDLE_AT,
	// Other processes.
	unix.SYS_PTRACE, unix.SYS_PROCESS_VM_READV, unix.SYS_PROCESS_VM_WRITEV, unix.SYS_PROCESS_MADVISE,
	unix.SYS_PIDFD_GETFD, unix.SYS_KCMP,
	// The user's keyrings, which no namespace hides.
	unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY,
	// Large kernel subsystems.
	unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_FANOTIFY_INIT,
	unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER,
	// The machine itself.
	unix.SYS_INIT_MODULE, unix.SYS_FINIT_MODULE, unix.SYS_DELETE_MODULE, unix.SYS_KEXEC_LOAD, unix.SYS_KEXEC_FILE_LOAD,
	unix.SYS_REBOOT, unix.SYS_SWAPON, unix.SYS_SWAPOFF, unix.SYS_ACCT, unix.SYS_SYSLOG, unix.SYS_QUOTACTL,
	unix.SYS_QUOTACTL_FD, unix.SYS_SETTIMEOFDAY, unix.SYS_CLOCK_SETTIME,
}

// socketFamilies stay within a network namespace. Others, such as vsock, do not.
var socketFamilies = []uint32{unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK}

// modeCalls take a file mode.
var modeCalls = []argument{{unix.SYS_FCHMOD, 1}, {unix.SYS_FCHMODAT, 2}, {unix.SYS_FCHMODAT2, 2}, {unix.SYS_MKNODAT, 2}, {unix.SYS_OPENAT, 3}}

// newestCall is the last that the lists above were made with in mind. Later
// ones seem not to exist, which programs are prepared for.
const newestCall = unix.SYS_MSEAL

type argument struct{ call, index uint32 }

// Offsets in the kernel's struct seccomp_data.
const (
	callOffset = 0
	archOffset = 4
	argsOffset = 16
)

// loadFilter binds this thread and all that it starts. Where files are stored
// as root's, it also bars the bits that would make them run as root on the host.
func loadFilter(writesAsRoot bool) error {
	f := filter{load(archOffset), jump(unix.BPF_JEQ, auditArch, 1, 0), fail(unix.ENOSYS)}
	f = append(f, load(callOffset), jump(unix.BPF_JGT, newestCall, 0, 1), fail(unix.ENOSYS))
	f.refuse(unix.EPERM, forbidden...)
	f.refuse(unix.EPERM, archForbidden...)
	f.refuse(unix.ENOSYS, unix.SYS_CLONE3) // a filter cannot see its flags; callers fall back on clone
	f.refuseBits(argument{unix.SYS_CLONE, 0}, namespaces|unix.CLONE_NEWCGROUP)
	f.allowOnly(argument{unix.SYS_SOCKET, 0}, unix.EAFNOSUPPORT, socketFamilies)
	if writesAsRoot {
		f.refuse(unix.ENOSYS, unix.SYS_OPENAT2)
		for _, mode := range append(modeCalls, archModeCalls...) {
			f.refuseBits(mode, unix.S_ISUID|unix.S_ISGID)
		}
	}
	f = append(f, allow)

	program := unix.SockFprog{Len: uint16(len(f)), Filter: &f[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	return nil
}

// A filter is a BPF program. Each rule expects the call's number to be loaded,
// and either returns or leaves it so.
type filter []unix.SockFilter

func (f *filter) refuse(errno unix.Errno, calls ...uint32) {
	for _, call := range calls {
		*f = append(*f, jump(unix.BPF_JEQ, call, 0, 1), fail(errno))
	}
}

func (f *filter) refuseBits(a argument, bits uint32) {
	f.inspect(a, filter{jump(unix.BPF_JSET, bits, 0, 1), fail(unix.EPERM), allow})
}

func (f *filter) allowOnly(a argument, errno unix.Errno, values []uint32) {
	var verdict filter
	for _, value := range values {
		verdict = append(verdict, jump(unix.BPF_JEQ, value, 0, 1), allow)
	}
	f.inspect(a, append(verdict, fail(errno)))
}

// inspect judges one call by the low half of an argument.
func (f *filter) inspect(a argument, verdict filter) {
	*f = append(*f, jump(unix.BPF_JEQ, a.call, 0, uint8(1+len(verdict))), load(argsOffset+8*a.index))
	*f = append(*f, verdict...)
}

var allow = unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW}

func fail(errno unix.Errno) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(errno)}
}

func load(offset uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
}

func jump(test uint16, value uint32, skipIfTrue, skipIfFalse uint8) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jt: skipIfTrue, Jf: skipIfFalse}
}
