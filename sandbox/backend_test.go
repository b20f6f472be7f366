//go:build linux

package sandbox_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"toolgate/internal/testenv"
	"toolgate/internal/testenv/sandboxenv"
	"toolgate/sandbox"
	"toolgate/sandbox/internal/sandboxtest"
)

type openBackend = func(testing.TB, sandbox.Limits) sandbox.Backend

var backends = map[string]openBackend{
	"native": sandboxenv.Native,
	"docker": func(t testing.TB, l sandbox.Limits) sandbox.Backend { return sandboxenv.Docker(t, "", l) },
	"gvisor": func(t testing.TB, l sandbox.Limits) sandbox.Backend { return sandboxenv.Docker(t, "runsc", l) },
}

func onEveryBackend(t *testing.T, test func(t *testing.T, name string, pool *sandbox.Pool)) {
	for name, open := range backends {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, name, sandboxenv.PoolOn(t, open(t, sandboxenv.Limits), sandbox.Options{}))
		})
	}
}

// Native sandboxes keep the contract in their own package, where it runs as root and as an ordinary user.
func TestContractInContainers(t *testing.T) {
	for _, name := range []string{"docker", "gvisor"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sandboxtest.Run(t, func(t *testing.T, limits sandbox.Limits) sandbox.Backend { return backends[name](t, limits) })
		})
	}
}

func TestMountedFilesBelongToTheFoldersOwner(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, _ string, pool *sandbox.Pool) {
		folder := sandboxenv.Folder(t)
		sb := sandboxenv.Acquire(t, pool, sandbox.Claim{Session: "writer", Mount: folder})
		sandboxenv.Run(t, sb, "mkdir sub && echo made > sub/file && test $(id -u) != 0")
		if got, want := ownerOf(t, filepath.Join(folder, "sub", "file")), ownerOf(t, folder); got != want {
			t.Errorf("the file belongs to %s, and the folder to %s", got, want)
		}

		reader := sandboxenv.Acquire(t, pool, sandbox.Claim{Session: "reader", Mount: folder, ReadOnly: true})
		if got := sandboxenv.Run(t, reader, "cat sub/file; ! touch other 2>&1"); !strings.HasPrefix(got, "made") || !strings.Contains(got, "Read-only") {
			t.Errorf("a read-only mount gave %q", got)
		}
	})
}

func ownerOf(t *testing.T, path string) string {
	t.Helper()
	var stat syscall.Stat_t
	if err := syscall.Stat(path, &stat); err != nil {
		t.Fatal(err)
	}
	return fmt.Sprint(stat.Uid, ":", stat.Gid)
}

// TestKilledProgramsSandboxesDie runs itself as the program to be killed.
func TestKilledProgramsSandboxesDie(t *testing.T) {
	if name := os.Getenv("DOOMED_BACKEND"); name != "" {
		pool := sandboxenv.PoolOn(t, backends[name](t, sandboxenv.Limits), sandbox.Options{})
		sb := sandboxenv.Acquire(t, pool, sandbox.Claim{Session: "doomed"})
		sandboxenv.Run(t, sb, "setsid sleep 999 &")
		fmt.Println(sb.ID())
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	for name, open := range backends {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			neighbours := sandboxenv.PoolOn(t, open(t, sandboxenv.Limits), sandbox.Options{})
			neighbour := sandboxenv.Acquire(t, neighbours, sandbox.Claim{Session: "neighbour"})
			doomed, id := startDoomed(t, name)
			traces := tracesOf(t, name, id)
			if len(traces.remaining(t)) == 0 {
				testenv.Missing(t, "this test needs cgroups, to find a sandbox's processes")
			}

			_ = doomed.Process.Kill()
			_ = doomed.Wait()
			testenv.Eventually(t, "the sandbox's processes to end", func() bool { return !traces.running() })
			testenv.Eventually(t, "a new start to sweep the leftovers", func() bool {
				open(t, sandboxenv.Limits).Close()
				return len(traces.remaining(t)) == 0
			})
			sandboxenv.Run(t, neighbour, "true")
		})
	}
}

func startDoomed(t *testing.T, backend string) (cmd *exec.Cmd, sandboxID string) {
	cmd = exec.Command(os.Args[0], "-test.run=^TestKilledProgramsSandboxesDie$")
	cmd.Env = append(os.Environ(), "DOOMED_BACKEND="+backend)
	input, _ := cmd.StdinPipe()
	output, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { input.Close() })
	lines := bufio.NewReader(output)
	line, _ := lines.ReadString('\n')
	if !strings.HasPrefix(line, "sb_") {
		rest, _ := io.ReadAll(lines)
		t.Fatalf("the program said: %s%s", line, rest)
	}
	return cmd, strings.TrimSpace(line)
}
