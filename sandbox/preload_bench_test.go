package sandbox_test

import (
	"strconv"
	"testing"
	"time"

	"toolgate/internal/testenv/sandboxenv"
	"toolgate/sandbox"
)

const chart = `
import pandas as pd, matplotlib.pyplot as plt
pd.DataFrame({"town": list("abcde") * 200, "sales": range(1000)}).groupby("town").sum().plot.bar()
plt.show()`

// BenchmarkFirstChart compares a session's first chart with its second, and says
// what a sandbox holds in memory before either: as its own, and with the files that all share.
func BenchmarkFirstChart(b *testing.B) {
	for name, modules := range map[string][]string{"cold": nil, "preloaded": {"pandas", "matplotlib.pyplot"}} {
		b.Run(name, func(b *testing.B) {
			pool := sandboxenv.PoolOn(b, sandboxenv.WithPackages(b), sandbox.Options{})
			var took [2]time.Duration
			for b.Loop() {
				sb := sandboxenv.Acquire(b, pool, sandbox.Claim{Session: "s"})
				if modules != nil && sb.Preload(b.Context(), modules) != nil {
					b.Fatal("could not preload")
				}
				for field, unit := range map[string]string{"RssAnon": "own-MiB", "VmRSS": "resident-MiB"} {
					kib, _ := strconv.ParseFloat(sandboxenv.Run(b, sb, `awk '/^`+field+`:/ {n += $2} END {print n}' /proc/[0-9]*/status`), 64)
					b.ReportMetric(kib/1024, unit)
				}
				for i := range took {
					began := time.Now()
					if out, err := sb.Python(b.Context(), sandbox.Code{Source: chart}); err != nil || out.ExitStatus != 0 {
						b.Fatal(out.Text, err)
					}
					took[i] += time.Since(began)
				}
				pool.Discard("s")
			}
			b.ReportMetric(float64(took[0].Milliseconds())/float64(b.N), "first-ms")
			b.ReportMetric(float64(took[1].Milliseconds())/float64(b.N), "second-ms")
			b.ReportMetric(float64(took[0])/float64(took[1]), "first/second")
		})
	}
}
