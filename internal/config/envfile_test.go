package config

import (
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestAnEnvFileIsReadHoweverItWasSaved(t *testing.T) {
	const text = "# a remark\nBARE= pa$$word \nexport QUOTED='Grüße\nagain'\nEMPTY=\n"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	for _, saved := range []string{text, "\ufeff" + text, wide, strings.ReplaceAll(text, "\n", "\r\n"), strings.ReplaceAll(text, "\n", "\r")} {
		got, err := ReadEnvFile(source(t, saved).File)
		equal(t, err, nil)
		equal(t, got, map[string]string{"BARE": "pa$$word", "QUOTED": "Grüße\nagain", "EMPTY": ""})
	}
}

func TestAnEnvFileMayBeMissingOrAFolderButNotHuge(t *testing.T) {
	for _, path := range []string{t.TempDir(), filepath.Join(t.TempDir(), ".env")} {
		got, err := ReadEnvFile(path)
		equal(t, err, nil)
		equal(t, len(got), 0)
	}
	if _, err := ReadEnvFile(source(t, strings.Repeat("#", int(MiB)+1)).File); err == nil || !strings.Contains(err.Error(), "larger than 1MiB") {
		t.Errorf("got %v", err)
	}
}
