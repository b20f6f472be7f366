//go:build linux && (amd64 || arm64)

package native_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"toolgate/internal/testenv/sandboxenv"
	"toolgate/sandbox"
	"toolgate/sandbox/native"
)

// copyOfTests returns a command that runs a copy of this test program.
func copyOfTests(t *testing.T, mode os.FileMode, args ...string) *exec.Cmd {
	sandboxenv.NeedNative(t)
	folder := sandboxenv.Folder(t)
	program, err := os.ReadFile("/proc/self/exe")
	must(t, err)
	// No child may be forked while the copy is open for writing, or it could not be executed.
	syscall.ForkLock.RLock()
	err = os.WriteFile(filepath.Join(folder, "tests"), program, mode)
	syscall.ForkLock.RUnlock()
	must(t, err)
	cmd := exec.Command(filepath.Join(folder, "tests"), args...)
	cmd.Dir = folder
	cmd.Env = []string{"PATH=/usr/bin:/bin", "CI=" + os.Getenv("CI")}
	return cmd
}

func passes(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
}

func TestAllAgainAsAnOrdinaryUser(t *testing.T) {
	if os.Geteuid() != 0 {
		return // the other tests have just done so
	}
	t.Parallel()
	cmd := copyOfTests(t, 0o755)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: sandboxenv.FolderOwner, Gid: sandboxenv.FolderOwner}}
	passes(t, cmd)
}

func TestProgramThatOnlyItsOwnerMayExecute(t *testing.T) {
	passes(t, copyOfTests(t, 0o700, "-test.run=^TestSandboxHasNoPrivileges$"))
}

// The test runs itself in namespaces of its own, which it then makes hostile.
func TestHostileHostIsFoundAtStart(t *testing.T) {
	hosts := map[string]struct {
		spoil func() error
		want  string
	}{
		"no user namespaces": {
			func() error { return os.WriteFile("/proc/sys/user/max_user_namespaces", []byte("0"), 0) },
			"sysctl user.max_user_namespaces",
		},
		"failing half-way": { // as container engines do, which keeps /proc from being mounted again
			func() error { return syscall.Mount("/dev/null", "/proc/uptime", "", syscall.MS_BIND, "") },
			"mount /proc: operation not permitted. ",
		},
	}
	if name := os.Getenv("HOSTILE_HOST"); name != "" {
		must(t, hosts[name].spoil())
		backend, err := native.New(native.Options{})
		must(t, err)
		_, err = sandbox.NewPool(t.Context(), backend, sandbox.Options{})
		if got := fmt.Sprint(err); !strings.Contains(got, hosts[name].want) || !strings.Contains(got, "Docker") {
			t.Fatalf("got %q, want it to say %q and to offer Docker", got, hosts[name].want)
		}
		return
	}
	for name := range hosts {
		t.Run(name, func(t *testing.T) {
			const user = 1
			cmd := copyOfTests(t, 0o755, "-test.run=^TestHostileHostIsFoundAtStart$")
			must(t, os.Chmod(cmd.Dir, 0o755))
			cmd.Env = append(cmd.Env, "HOSTILE_HOST="+name)
			cmd.SysProcAttr = &syscall.SysProcAttr{
				Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
				UidMappings: []syscall.SysProcIDMap{{ContainerID: user, HostID: os.Geteuid(), Size: 1}},
				GidMappings: []syscall.SysProcIDMap{{ContainerID: user, HostID: os.Getegid(), Size: 1}},
				AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_SYS_RESOURCE},
			}
			passes(t, cmd)
		})
	}
}
