//go:build linux

package guest

import (
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/sys/unix"
)

// maxIgnoreFile is how much of one .gitignore is read.
const maxIgnoreFile = 256 << 10

// ignoreRules are the lines of the .gitignore files that govern a folder, the
// outermost first. They are read here, since running git would also run whatever
// a repository's settings name.
type ignoreRules struct {
	patterns []ignorePattern
	keep     []string
	off      bool // in a folder that is always kept
}

type ignorePattern struct {
	folder     string // of its file, with a slash; empty at the top
	glob       string
	head, tail string // the glob's literal ends, which rule out most names at once
	anchored   bool   // it matches the path below folder, and not just the last name
	dirOnly    bool
	negated    bool
}

// within returns the rules for what is in a folder, given those that apply to the folder itself.
func (r ignoreRules) within(fd int, name string, children, keep []string) ignoreRules {
	r.keep = keep
	if r.off || r.exempts(name) {
		return ignoreRules{off: true}
	}
	if slices.Contains(children, ".git") {
		r.patterns = readIgnoreFile(fd, ".git/info/exclude", name)
	}
	if slices.Contains(children, ".gitignore") {
		r.patterns = slices.Concat(r.patterns, readIgnoreFile(fd, ".gitignore", name))
	}
	return r
}

func (r ignoreRules) exempts(name string) bool {
	return path.Base(name) == ".git" || slices.Contains(r.keep, name)
}

func (r ignoreRules) ignore(name string, isDir bool) bool {
	base := name[strings.LastIndexByte(name, '/')+1:]
	for i := len(r.patterns) - 1; i >= 0; i-- {
		p, subject := &r.patterns[i], base
		if p.anchored {
			subject = name[len(p.folder):]
		}
		if (isDir || !p.dirOnly) && strings.HasSuffix(subject, p.tail) && strings.HasPrefix(subject, p.head) && doublestar.MatchUnvalidated(p.glob, subject) {
			return !p.negated && !r.exempts(name)
		}
	}
	return false
}

func readIgnoreFile(dir int, name, folder string) (patterns []ignorePattern) {
	fd, err := unix.Openat(dir, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	file := os.NewFile(uintptr(fd), name)
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	text, _ := io.ReadAll(io.LimitReader(file, maxIgnoreFile)) // a rule that is missed only saves more
	for line := range strings.Lines(strings.TrimPrefix(string(text), "\ufeff")) {
		if p, ok := parseIgnorePattern(strings.TrimRight(line, "\r\n")); ok {
			p.folder = below(folder, "")
			patterns = append(patterns, p)
		}
	}
	return patterns
}

// braces are plain characters to git.
var braces = strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`)

func parseIgnorePattern(line string) (p ignorePattern, ok bool) {
	if strings.HasPrefix(line, "#") {
		return p, false
	}
	for strings.HasSuffix(line, " ") && !strings.HasSuffix(line, `\ `) {
		line = line[:len(line)-1]
	}
	line, p.negated = strings.CutPrefix(line, "!")
	line, p.dirOnly = strings.CutSuffix(line, "/")
	p.anchored = strings.Contains(line, "/")
	if strings.HasSuffix(line, "/**") {
		line += "/*" // all that is inside, but not the folder
	}
	p.glob = braces.Replace(strings.TrimPrefix(line, "/"))
	const special = `*?[]\/`
	p.head, p.tail = p.glob[:strings.IndexAny(p.glob+"*", special)], p.glob[strings.LastIndexAny(p.glob, special)+1:]
	return p, p.glob != "" && doublestar.ValidatePattern(p.glob)
}
