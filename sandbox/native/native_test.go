//go:build linux && (amd64 || arm64)

package native_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"toolgate/internal/testenv"
	"toolgate/internal/testenv/sandboxenv"
	"toolgate/sandbox"
	"toolgate/sandbox/internal/sandboxtest"
	"toolgate/sandbox/native"
)

func start(t *testing.T, claim sandbox.Claim) *sandbox.Sandbox {
	claim.Session = "test"
	return sandboxenv.Acquire(t, sandboxenv.Pool(t, sandbox.Options{}), claim)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestContract(t *testing.T) {
	t.Parallel()
	sandboxtest.Run(t, func(t *testing.T, limits sandbox.Limits) sandbox.Backend { return sandboxenv.Native(t, limits) })
}

func TestSandboxHasNoPrivileges(t *testing.T) {
	sb := start(t, sandbox.Claim{})
	status := sandboxenv.Run(t, sb, "cat /proc/self/status")
	const none = ":\t0000000000000000"
	for _, want := range []string{"CapInh" + none, "CapPrm" + none, "CapEff" + none, "CapBnd" + none, "CapAmb" + none, "NoNewPrivs:\t1", "Seccomp:\t2"} {
		if !strings.Contains(status, want) {
			t.Errorf("the status lacks %q", want)
		}
	}
	for _, file := range []string{"uid_map", "gid_map"} {
		if ids := strings.Fields(sandboxenv.Run(t, sb, "cat /proc/self/"+file)); len(ids) != 3 || ids[1] == "0" || ids[2] != "1" {
			t.Errorf("%s is %v; want one id, and not root's", file, ids)
		}
	}
	for _, kind := range []string{"user", "mnt", "pid", "net", "ipc", "uts", "cgroup"} {
		if hosts, _ := os.Readlink("/proc/self/ns/" + kind); hosts == sandboxenv.Run(t, sb, "readlink /proc/self/ns/"+kind) {
			t.Errorf("it shares the host's %s namespace", kind)
		}
	}
}

func TestOnlyScratchSpaceIsWritable(t *testing.T) {
	scratch := map[string]bool{"/workspace": true, "/tmp": true, "/dev/shm": true, "/dev/pts": true, "/proc": true}
	for line := range strings.Lines(sandboxenv.Run(t, start(t, sandbox.Claim{}), "cat /proc/self/mountinfo")) {
		fields := strings.Fields(line)
		if path, options := fields[4], fields[5]; strings.HasPrefix(options, "rw") != scratch[path] || !strings.Contains(options, "nosuid") {
			t.Errorf("%s is mounted %s", path, options)
		}
	}
}

func TestHostFoldersAreOutOfSight(t *testing.T) {
	script := "for p in /home /root /var /opt /run /etc/shadow /etc/ssh /etc/machine-id /etc/ssl/private; do ! test -e $p || echo $p; done; id -un"
	if got := sandboxenv.Run(t, start(t, sandbox.Claim{}), script); got != "sandbox" {
		t.Errorf("got %q", got)
	}
}

func TestFilterRefusesWhatProgramsDoWithout(t *testing.T) {
	testenv.Need(t, "/usr/bin/python3")
	out, err := start(t, sandbox.Claim{}).Python(t.Context(), sandbox.Code{Source: `
import ctypes, errno, socket, threading
libc = ctypes.CDLL(None, use_errno=True)
for call in (lambda: libc.unshare(0), lambda: libc.ptrace(0, 0, 0, 0)):
    print(call(), errno.errorcode[ctypes.get_errno()])
try:
    socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
except OSError as e:
    print(errno.errorcode[e.errno])
socket.socket().close()
thread = threading.Thread(target=print, args=["threads work"])
thread.start()
thread.join()`})
	if want := "-1 EPERM\n-1 EPERM\nEAFNOSUPPORT\nthreads work"; err != nil || strings.TrimSpace(out.Text) != want {
		t.Errorf("got %q, %v; want %q", out.Text, err, want)
	}
}

func TestSecretsWithinAProgramFolderStayHidden(t *testing.T) {
	sandboxenv.NeedNative(t)
	programs := sandboxenv.Folder(t)
	at := func(name string) string { return filepath.Join(programs, name) }
	must(t, os.Chmod(programs, 0o755))
	must(t, os.MkdirAll(at("app/data"), 0o755))
	for _, name := range []string{"tool", "app/library", "app/config.yaml", "app/data/ledger"} {
		must(t, os.WriteFile(at(name), nil, 0o644))
	}
	link := filepath.Join(t.TempDir(), "link")
	must(t, os.Symlink(at("app/data"), link))
	native.ShowAsProgramFolder(t, programs)
	backend, err := native.New(native.Options{Hide: []string{at("app/config.yaml"), link, at("app/later")}})
	must(t, err)
	sb := sandboxenv.Acquire(t, sandboxenv.PoolOn(t, backend, sandbox.Options{}), sandbox.Claim{Session: "test"})

	// As an editor saves, and as a data folder comes into being.
	must(t, os.WriteFile(at("app/draft"), nil, 0o644))
	must(t, os.Rename(at("app/draft"), at("app/config.yaml")))
	must(t, os.Mkdir(at("app/later"), 0o755))

	if got, want := sandboxenv.Run(t, sb, "cd "+programs+" && echo * app/*"), "app tool app/library"; got != want {
		t.Errorf("it sees %q, want %q", got, want)
	}
}

func TestOwnPrivateFolderCanBeMounted(t *testing.T) {
	folder := t.TempDir()
	must(t, os.Chmod(folder, 0o700))
	sb := start(t, sandbox.Claim{Mount: folder})
	sandboxenv.Run(t, sb, "echo made > file && chmod 755 file && test -O file")
	if text, err := os.ReadFile(filepath.Join(folder, "file")); string(text) != "made\n" {
		t.Errorf("the host sees %q, %v", text, err)
	}
	if os.Geteuid() == 0 {
		sandboxenv.Run(t, sb, "! chmod u+s file && ! chmod g+s file")
	}
}

func TestInfoClaimsOnlyWhatIsInForce(t *testing.T) {
	pool := sandboxenv.Pool(t, sandbox.Options{})
	sb := sandboxenv.Acquire(t, pool, sandbox.Claim{Session: "test"})
	script, want := "cd /sys/fs/cgroup; cat memory.max 2>/dev/null || cat memory/memory.limit_in_bytes", "536870912"
	if info := pool.Info(); info.LimitedBy == "rlimits" {
		script, want = "ulimit -d", "524288"
		if info.Limits.CPUs != 0 || len(info.Warnings) == 0 {
			t.Errorf("without cgroups it claims %+v", info)
		}
	}
	if got := sandboxenv.Run(t, sb, script); got != want {
		t.Errorf("the memory limit by %s is %s, want %s", pool.Info().LimitedBy, got, want)
	}
}
