package run

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestLinksAreRewrittenHoweverTheTextIsCut(t *testing.T) {
	for text, want := range map[string]string{
		"See [it](a.csv), ![é](b (1).png).":    "See [it](A.CSV false), ![é](B (1).PNG true).",
		"`x[0](a)` and ``[`](a)`` but [b](c)":  "`x[0](a)` and ``[`](a)`` but [b](C false)",
		"```go\nf[T](a)\n```\n[b](c)":          "```go\nf[T](a)\n```\n[b](C false)",
		"a ` alone\n[b](c) [x] (y) [open](end": "a ` alone\n[b](C false) [x] (y) [open](end",
		"[a](b\nc) wow! no [d](e)":             "[a](b\nc) wow! no [d](E false)",
	} {
		for size := 1; size <= len(text); size++ {
			k := linker{resolve: func(target string, image bool) string { return fmt.Sprint(strings.ToUpper(target), " ", image) }}
			got := ""
			for piece := range slices.Chunk([]byte(text), size) {
				got += k.add(string(piece))
			}
			if got += k.flush(); got != want {
				t.Errorf("in pieces of %d, got %q, want %q", size, got, want)
			}
		}
	}
}

func TestWhichFileALinkMeans(t *testing.T) {
	for target, want := range map[string]string{
		"sandbox:/workspace/outputs/a.csv": "outputs/a.csv",
		"sandbox:/mnt/data/a%20b.csv":      "a b.csv",
		"file:///workspace/src/a.go":       "src/a.go",
		`<./outputs/a b.csv> "title"`:      "outputs/a b.csv",
		"chart.png":                        "chart.png",
		"src/main.go":                      "outputs/src/main.go",
		"https://example.com/outputs/a":    "",
	} {
		if got := append(workspacePaths(target), "")[0]; got != want {
			t.Errorf("%s means %q, want %q", target, got, want)
		}
	}
}
