package sandboxtest

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"toolgate/internal/testenv"
	"toolgate/sandbox"
)

// Each row shows with a bounded attempt that its limit is in force, and only
// then makes the endless one.
var limitRows = map[string]func(box){
	"endless forking stops at the limit": func(b box) {
		neighbour := b.limitedBy("pids", b.backend.Info().Limits.PIDs > 0)
		b.stoppedAt("pids", b.tryPython(fmt.Sprintf(
			"import subprocess\nfor _ in range(%d): subprocess.Popen(['sleep', '900'])", 3*tight.PIDs)))
		b.awaitSleepers("")

		const bomb, count = "bomb() { while :; do bomb & done; }; bomb &", "set -- /proc/[0-9]*; echo $#"
		before := b.sh(count)
		_, err := b.Run(b.Context(), sandbox.Command{Script: bomb}) // a failure shows again below
		b.equal(neighbour.sh("echo unharmed"), "unharmed")
		testenv.Eventually(b, "the sandbox to recover", func() bool {
			var out sandbox.Output
			out, err = b.Run(b.Context(), sandbox.Command{Script: count, Timeout: 2 * time.Second})
			return err != nil || out.Text == before+"\n"
		})
		out, err := b.Run(b.Context(), sandbox.Command{Script: "echo recovered | cat"})
		if b.onGVisor() && errors.Is(err, sandbox.ErrGone) {
			return // it ran out of host threads first, so the pool has to replace it
		}
		b.must(err)
		b.equal(out.Text, "recovered\n")
	},

	"endless allocating stops at the limit": func(b box) {
		neighbour := b.limitedBy("memory", b.backend.Info().Limits.Memory > 0)
		tooMuch := fmt.Sprintf(`python3 -c 'b"x" * %d'`, 2*tight.Memory)
		if b.onGVisor() { // to the host it is one process, so the pool has to replace it
			_, err := b.Run(b.Context(), sandbox.Command{Script: tooMuch})
			b.fails(err, "memory limit")
			b.equal(neighbour.sh("echo unharmed"), "unharmed")
			return
		}
		b.stoppedAt("memory", b.try(tooMuch))
		b.stoppedAt("memory", b.tryPython("hoard = []\nwhile True: hoard.append(b'x' * (8 << 20))"))
		b.equal(neighbour.sh("echo unharmed"), "unharmed")
		b.equal(b.py("hoard = None\n'recovered'"), "'recovered'")
	},

	"endless writing stops at the limit": func(b box) {
		neighbour := b.limitedBy("workspace_size", b.backend.Info().Limits.Workspace > 0)
		b.must(b.write("kept", "old"))
		b.stoppedAt("workspace_size", b.try(fmt.Sprintf("head -c %d /dev/zero >big", 2*tight.Workspace)))
		b.stoppedAt("workspace_size", b.try("yes >big"))
		if err := b.write("kept", strings.Repeat("x", 1<<20)); !errors.Is(err, sandbox.ErrTooLarge) {
			b.Errorf("got %v, want ErrTooLarge", err)
		}
		b.equal(neighbour.sh("echo unharmed | tee file"), "unharmed")
		b.equal(b.sh("rm big; echo ' and new' >>kept; cat kept; find . -type f"), "old and new\n./kept")
	},
}

// limitedBy makes sure that the sandbox is isolated and claims a limit, and returns a second one.
func (b box) limitedBy(limit string, claimed bool) box {
	b.Helper()
	b.need("python3")
	if !claimed {
		testenv.Missing(b, "this back end cannot enforce %s here", limit)
	}
	b.proveIsolation()
	return start(b.TB, b.backend)
}

func (b box) stoppedAt(limit string, out sandbox.Output) {
	b.Helper()
	if out.ExitStatus == 0 || out.Limit != limit {
		b.Fatalf("want a failure at the %s limit, got %+v", limit, out)
	}
}
