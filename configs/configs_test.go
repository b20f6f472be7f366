package configs

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"toolgate/internal/config"
)

var (
	reference = regexp.MustCompile(`\$\{(\w+)\}`)
	// commentedOut matches the mark before a line of YAML, but not before prose.
	commentedOut = regexp.MustCompile(`(?m)^( *)# ( *(?:- |[a-z_]+:(?: |$)))`)
)

func TestEveryExampleLoads(t *testing.T) {
	examples, _ := filepath.Glob("*.yaml")
	if len(examples) == 0 {
		t.Fatal("found no examples")
	}
	for _, example := range examples {
		text, err := os.ReadFile(example)
		if err != nil {
			t.Fatal(err)
		}
		t.Run(example, func(t *testing.T) { load(t, text) })
		t.Run(example+" with its suggestions", func(t *testing.T) { load(t, commentedOut.ReplaceAll(text, []byte("$1$2"))) })
	}
}

func load(t *testing.T, text []byte) {
	source := config.Source{File: filepath.Join(t.TempDir(), "toolgate.yaml")}
	for _, match := range reference.FindAllSubmatch(text, -1) {
		source.Environ = append(source.Environ, string(match[1])+"=value-of-"+string(match[1]))
	}
	if err := os.WriteFile(source.File, text, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := config.Load(source); err != nil {
		t.Error(err)
	}
}
