// Package sandboxtest is the contract that every back end's sandboxes keep.
package sandboxtest

import (
	"slices"
	"strings"
	"testing"
	"time"

	"toolgate/internal/testenv"
	"toolgate/sandbox"
)

var (
	roomy = sandbox.Limits{Memory: 512 << 20, PIDs: 256, Workspace: 128 << 20}
	tight = sandbox.Limits{Memory: 256 << 20, CPUs: 1, PIDs: 64, Workspace: 16 << 20}
)

// Run runs the contract on the back ends that open returns, and closes them.
// Each row has a sandbox of its own, whose image needs bash, Python and git.
func Run(t *testing.T, open func(t *testing.T, limits sandbox.Limits) sandbox.Backend) {
	group := func(name string, limits sandbox.Limits, rows ...map[string]func(box)) {
		t.Run(name, func(t *testing.T) {
			backend := open(t, limits)
			t.Cleanup(func() {
				if err := backend.Close(); err != nil {
					t.Error(err)
				}
			})
			for _, set := range rows {
				for name, row := range set {
					t.Run(name, func(t *testing.T) {
						t.Parallel()
						row(start(t, backend))
					})
				}
			}
		})
	}
	group("behaviour", roomy, isolationRows, shellRows, pythonRows, fileRows, snapshotRows, outletRows, skillRows)
	group("limits", tight, limitRows)
}

// A box is a sandbox whose failures end the test.
type box struct {
	testing.TB
	*sandbox.Sandbox
	backend sandbox.Backend
}

func start(t testing.TB, backend sandbox.Backend) box {
	t.Helper()
	return startWith(t, backend, map[string]string{"CONFIGURED": "it's here"})
}

func startWith(t testing.TB, backend sandbox.Backend, env map[string]string) box {
	t.Helper()
	process, err := backend.Start(t.Context(), sandbox.Spec{})
	if err != nil {
		t.Fatal(err)
	}
	sb, err := sandbox.Attach(t.Context(), process, backend.Info(), env)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := sb.Close(); err != nil {
			t.Error(err)
		}
	})
	return box{t, sb, backend}
}

func (b box) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b box) need(programs ...string) {
	b.Helper()
	for _, program := range programs {
		if !slices.Contains(b.Programs(), program) {
			testenv.Missing(b, "this test needs %s in the sandbox", program)
		}
	}
}

// scaled cuts an amount of work down for gVisor, whose system calls are many times slower.
func (b box) scaled(n int) int {
	if b.onGVisor() {
		return n / 20
	}
	return n
}

func (b box) onGVisor() bool { return strings.Contains(b.backend.Info().Isolation, "runsc") }

func (b box) run(command sandbox.Command) sandbox.Output {
	b.Helper()
	out, err := b.Run(b.Context(), command)
	b.must(err)
	return out
}

// try runs a script that may fail.
func (b box) try(script string) sandbox.Output {
	b.Helper()
	return b.run(sandbox.Command{Script: script})
}

// sh runs a script that must succeed, and returns its output without the last newline.
func (b box) sh(script string) string {
	b.Helper()
	return b.succeeded(script, b.try(script))
}

func (b box) tryPython(source string) sandbox.Output {
	b.Helper()
	b.need("python3")
	out, err := b.Python(b.Context(), sandbox.Code{Source: source})
	b.must(err)
	return out
}

func (b box) py(source string) string {
	b.Helper()
	return b.succeeded(source, b.tryPython(source))
}

func (b box) succeeded(source string, out sandbox.Output) string {
	b.Helper()
	if out.ExitStatus != 0 || out.TimedOut {
		b.Fatalf("%s\nfailed: %+v", source, out)
	}
	return strings.TrimSuffix(out.Text, "\n")
}

// untilTimeout runs a call with ever longer timeouts until it has printed
// "ready" before one, so that a slow machine changes nothing.
func (b box) untilTimeout(call func(time.Duration) (sandbox.Output, error)) sandbox.Output {
	b.Helper()
	for timeout := 200 * time.Millisecond; ; timeout *= 2 {
		out, err := call(timeout)
		b.must(err)
		if !out.TimedOut || timeout > time.Minute {
			b.Fatalf("want a timeout after the word ready, got %+v", out)
		}
		if strings.HasPrefix(out.Text, "ready\n") {
			return out
		}
	}
}

func (b box) equal(got, want string) {
	b.Helper()
	if got != want {
		b.Errorf("got %.2000q, want %.2000q", got, want)
	}
}

func (b box) contains(got string, want ...string) {
	b.Helper()
	for _, part := range want {
		if !strings.Contains(got, part) {
			b.Errorf("%.2000q does not contain %q", got, part)
		}
	}
}

func (b box) fails(err error, words string) {
	b.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		b.Errorf("got error %v, want one with %q", err, words)
	}
}

// sleepers lists the arguments of the sleep processes that are alive.
func (b box) sleepers() string {
	b.Helper()
	return b.sh(`for p in /proc/[0-9]*; do { read -rd '' name; read -rd '' seconds; } <$p/cmdline && [ "$name" = sleep ] && echo $seconds; done 2>/dev/null | sort | xargs`)
}

func (b box) awaitSleepers(want string) {
	b.Helper()
	testenv.Eventually(b, "the sleep processes to be: "+want, func() bool { return b.sleepers() == want })
}
