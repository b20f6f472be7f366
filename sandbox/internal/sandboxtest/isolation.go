package sandboxtest

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
)

var isolationRows = map[string]func(box){
	"the host is out of reach": box.proveIsolation,

	"killing everything leaves the guest": func(b box) {
		b.proveIsolation()
		b.py("x = 1")
		b.sh("export KEPT=yes; sleep 900 &")
		b.try("kill -9 -1")
		b.awaitSleepers("")
		b.equal(b.sh("echo $KEPT"), "yes")
		if out := b.tryPython("x"); !out.Reset {
			b.Errorf("the loss of the variables was not reported: %+v", out)
		}
		b.equal(b.py("6 * 7"), "42")
	},

	"signals do not end the guest": func(b box) {
		b.proveIsolation()
		b.try("for s in HUP INT QUIT ILL TRAP ABRT BUS FPE USR1 SEGV PIPE ALRM TERM TSTP TTIN XCPU SYS; do kill -$s 1; done")
		b.equal(b.sh("echo alive"), "alive")
	},

	"the guest's streams and memory are closed to tool code": func(b box) {
		b.proveIsolation()
		b.equal(b.sh(`for f in fd/0 fd/1 fd/2 mem; do (echo noise >/proc/1/$f) 2>/dev/null && echo wrote $f; done; echo done`), "done")
		b.sh("ln -s /proc/1/fd/1 channel")
		b.fails(b.write("channel", "noise"), "")
		b.equal(b.py("import os\n[n for n in range(3, 64) if os.path.exists(f'/proc/self/fd/{n}') and os.get_inheritable(n)]"), "[]")
	},
}

// proveIsolation ends the test unless the sandbox is cut off from the host's
// processes, files and network. Rows call it before they do anything destructive.
func (b box) proveIsolation() {
	b.Helper()
	b.need("bash")
	secret := filepath.Join(b.TempDir(), "secret")
	b.must(os.WriteFile(secret, nil, 0o644))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	b.must(err)
	defer listener.Close()
	ours, _ := os.Readlink("/proc/self/ns/pid")

	leaks := b.sh(fmt.Sprintf(`
		[ $PPID = 1 ] || echo "the guest is not process 1"
		[ "x$(readlink /proc/self/ns/pid)" != %q ] || echo "the host's pid namespace"
		set -- /proc/[0-9]*; [ $# = 2 ] || echo "other processes: $*"
		[ ! -e '%s' ] || echo "a host file"
		(exec 3<>/dev/tcp/%s) 2>/dev/null && echo "a host port"
		[ $UID != 0 ] || echo "root"`,
		"x"+ours, strings.ReplaceAll(secret, "'", `'\''`), strings.Replace(listener.Addr().String(), ":", "/", 1)))
	if leaks != "" {
		b.Fatalf("the sandbox is not isolated:\n%s", leaks)
	}
}
