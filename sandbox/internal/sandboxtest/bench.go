package sandboxtest

import (
	"fmt"
	"os/exec"
	"testing"
	"time"

	"toolgate/sandbox"
)

// Bench measures warm sandboxes of a back end, which the caller closes.
func Bench(b *testing.B, backend sandbox.Backend) {
	b.Run("echo", func(b *testing.B) {
		sb := start(b, backend)
		var bare, boxed time.Duration
		for b.Loop() {
			b.StopTimer()
			began := time.Now()
			_, err := exec.Command("sh", "-c", "echo hi").Output()
			bare += time.Since(began)
			sb.must(err)
			b.StartTimer()
			began = time.Now()
			sb.sh("echo hi")
			boxed += time.Since(began)
		}
		b.ReportMetric(float64(boxed)/float64(bare), "x-bare-sh")
	})
	b.Run("python", func(b *testing.B) {
		sb := start(b, backend)
		sb.py("x = 0")
		for b.Loop() {
			sb.py("x += 1\nx")
		}
	})
	for _, files := range []int{10, 10_000} {
		b.Run(fmt.Sprintf("checkpoint-1-of-%d", files), func(b *testing.B) {
			sb, t, store := start(b, backend), tree{}, blobs{}
			sb.py(fmt.Sprintf(`
import os
for n in range(%d):
    os.makedirs(f"d{n // 100}", exist_ok=True)
    with open(f"d{n // 100}/f{n}", "w") as f: f.write(str(n))`, files))
			sb.checkpoint(t, store)
			for n := 0; b.Loop(); n++ {
				b.StopTimer()
				sb.must(sb.write("d0/f0", fmt.Sprint("version ", n)))
				b.StartTimer()
				sb.equal(sb.checkpoint(t, store), "d0/f0")
			}
		})
	}
}
