package skill

import (
	"archive/tar"
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

func folder(t *testing.T, files map[string]string) string {
	t.Helper()
	tree, dir := fstest.MapFS{}, t.TempDir()
	for name, text := range files {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	if err := os.CopyFS(dir, tree); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestGoodSkillsAreOfferedAndPacked(t *testing.T) {
	dir := folder(t, map[string]string{
		"README.md":          "not a skill",
		"memo/SKILL.md":      "\ufeff---\r\nname: memo\r\ndescription: >\r\n  Writes\r\n  memos.\r\nlicense: MIT\r\n---\r\nThe body.",
		"memo/scripts/a.py":  "pass",
		"memo/.env":          "KEY=1",
		"memo/.git/config":   "",
		"x/y/alone/SKILL.md": "---\nname: alone\ndescription: 'Is one: by itself'\n---",
	})
	set, err := Load([]string{dir, filepath.Join(dir, "x/y/alone")})
	if err != nil {
		t.Fatal(err)
	}
	if advice := set.Advice(); !strings.HasSuffix(advice, "\n- memo: Writes memos.\n- alone: Is one: by itself") {
		t.Errorf("the model is told: %s", advice)
	}
	var names []string
	for r := tar.NewReader(bytes.NewReader(set.Archive)); ; {
		header, err := r.Next()
		if err != nil {
			break
		}
		names = append(names, header.Name)
	}
	if got := strings.Join(names, " "); got != "memo/SKILL.md memo/scripts/a.py alone/SKILL.md" {
		t.Errorf("the archive has %s", got)
	}
}

func TestABadSkillIsNamedAndLeftOut(t *testing.T) {
	const good = "---\nname: bad\ndescription: d\n---\n"
	for want, files := range map[string]map[string]string{
		"no SKILL.md":      {"bad/notes.md": ""},
		"must begin with":  {"bad/SKILL.md": "# Title"},
		"front matter":     {"bad/SKILL.md": "---\nname: [\n---\n"},
		"lower-case":       {"bad/SKILL.md": "---\nname: Bad Name\ndescription: d\n---\n"},
		"its folder":       {"bad/SKILL.md": "---\nname: other\ndescription: d\n---\n"},
		"a description":    {"bad/SKILL.md": "---\nname: bad\n---\n"},
		"over 11 MiB":      {"bad/SKILL.md": good, "bad/big": strings.Repeat("x", 11<<20)},
		"within the skill": {"bad/SKILL.md": good, "private": "secret"},
	} {
		dir := folder(t, files)
		if files["private"] != "" && os.Symlink("../private", filepath.Join(dir, "bad/link")) != nil {
			continue // Windows, without the privilege
		}
		set, err := Load([]string{dir})
		if err != nil {
			t.Fatal(err)
		}
		fault := errors.Join(set.Faults...)
		if len(set.Skills) > 0 || fault == nil || !strings.Contains(fault.Error(), filepath.Join(dir, "bad")+": ") || !strings.Contains(fault.Error(), want) {
			t.Errorf("got %d skills and %v, want a fault with %q", len(set.Skills), fault, want)
		}
	}
	if _, err := Load([]string{filepath.Join(t.TempDir(), "absent")}); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a missing folder gave %v", err)
	}
}
