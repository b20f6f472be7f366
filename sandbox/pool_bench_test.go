//go:build linux

package sandbox_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"toolgate/internal/testenv"
	"toolgate/internal/testenv/sandboxenv"
	"toolgate/sandbox"
)

// medians times some actions in turns, so that noise falls on all alike.
func medians(rounds int, actions ...func()) []float64 {
	times := make([][]time.Duration, len(actions))
	for range rounds {
		for i, action := range actions {
			start := time.Now()
			action()
			times[i] = append(times[i], time.Since(start))
		}
	}
	milliseconds := make([]float64, len(actions))
	for i := range times {
		slices.Sort(times[i])
		milliseconds[i] = times[i][rounds/2].Seconds() * 1000
	}
	return milliseconds
}

func onHost(b *testing.B, program string, args ...string) func() {
	path := testenv.Need(b, program)
	return func() {
		if output, err := exec.Command(path, args...).CombinedOutput(); err != nil {
			b.Fatalf("%s: %v: %s", program, err, output)
		}
	}
}

// BenchmarkPromises reports, as medians of one run, all that the pool promises
// about speed and size. It sets its own numbers of rounds: use -benchtime 1x.
func BenchmarkPromises(b *testing.B) {
	for _, name := range []string{"native", "docker", "gvisor"} {
		b.Run(name, func(b *testing.B) {
			b.ReportMetric(0, "ns/op")
			pool := sandboxenv.PoolOn(b, backends[name](b, sandboxenv.Limits), sandbox.Options{Size: 9})
			testenv.Eventually(b, "a warm pool", func() bool { return pool.Stats().Warm == 9 })
			var sb *sandbox.Sandbox
			sessions := 0
			acquire := func() {
				sessions++
				sb = sandboxenv.Acquire(b, pool, sandbox.Claim{Session: strconv.Itoa(sessions)})
			}
			b.ReportMetric(medians(9, acquire)[0], "take-warm-ms")
			testenv.Eventually(b, "the refill", func() bool { return pool.Stats().Warm == 9 })
			reportIdleMemory(b, tracesOf(b, name, sb.ID()))
			reportCommands(b, name, sb)

			pool = sandboxenv.PoolOn(b, backends[name](b, sandboxenv.Limits), sandbox.Options{})
			b.ReportMetric(medians(9, acquire)[0], "cold-start-ms")
		})
	}
}

func reportCommands(b *testing.B, backend string, sb *sandbox.Sandbox) {
	echo := medians(301, func() { sandboxenv.Run(b, sb, "echo hi") }, onHost(b, "sh", "-c", "echo hi"))
	b.ReportMetric(echo[0], "echo-ms")
	b.ReportMetric(echo[0]/echo[1], "echo/bare-sh")
	if backend != "native" {
		viaExec := medians(15, onHost(b, "docker", "exec", "toolgate-"+sb.ID(), "sh", "-c", "echo hi"))
		b.ReportMetric(viaExec[0]/echo[0], "docker-exec/echo")
	}
	b.ReportMetric(medians(301, func() {
		if out, err := sb.Python(b.Context(), sandbox.Code{Source: "1 + 1"}); err != nil || out.ExitStatus != 0 {
			b.Fatal(out.Text, err)
		}
	})[0], "python-ms")
}

// reportIdleMemory reports what the sandbox's cgroup is charged, kernel memory included.
func reportIdleMemory(b *testing.B, traces traces) {
	for _, folder := range traces.cgroups {
		for _, file := range []string{"memory.current", "memory.usage_in_bytes"} {
			text, _ := os.ReadFile(filepath.Join(folder, file))
			if bytes, err := strconv.ParseFloat(strings.TrimSpace(string(text)), 64); err == nil {
				b.ReportMetric(bytes/(1<<20), "idle-MiB")
			}
		}
	}
}
