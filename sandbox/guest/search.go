//go:build linux

package guest

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/unicode/norm"

	"toolgate/sandbox/internal/wire"
)

const (
	maxSearchedLine = 4 << 20 // bytes of a line that are searched
	matchContext    = 200     // bytes shown on each side of where a match begins
	maxAlternatives = 8       // braces in a glob, each of which multiplies the work
)

func (w *workspace) glob(ctx context.Context, file wire.File) (reply wire.Reply, err error) {
	pattern := file.Pattern
	if rest, ok := strings.CutPrefix(pattern, w.dir+"/"); ok {
		pattern, file.Path = rest, ""
	}
	if pattern, err = checkGlob(pattern); err != nil {
		return reply, err
	}
	size := 0
	err = w.search(ctx, file, pattern, func(name, relative string, d fs.DirEntry) bool {
		if !doublestar.MatchUnvalidated(pattern, relative) {
			return true
		}
		reply.More = len(reply.Entries) == file.Limit || size > wire.MaxText
		if reply.More {
			return false
		}
		if info, err := d.Info(); err == nil {
			reply.Entries, size = append(reply.Entries, describe(name, info)), size+len(name)
		}
		return true
	})
	return reply, err
}

func checkGlob(pattern string) (string, error) {
	if len(pattern) > wire.MaxPath || strings.Count(pattern, "{") > maxAlternatives || !doublestar.ValidatePattern(pattern) {
		return "", fmt.Errorf("%.100q is not a usable glob; write one such as **/*.py", pattern)
	}
	return strings.TrimPrefix(pattern, "./"), nil
}

func (w *workspace) grep(ctx context.Context, file wire.File) (reply wire.Reply, err error) {
	pattern, err := regexp.Compile(norm.NFC.String(file.Pattern))
	if err != nil {
		return reply, fmt.Errorf("%w; the syntax is RE2's, without look-around or back-references", err)
	}
	include, err := checkGlob(file.Include)
	if err != nil {
		return reply, err
	}
	if include != "" && !strings.Contains(include, "/") {
		include = "**/" + include
	}
	buffer, size := bufio.NewReaderSize(nil, 64<<10), 0
	found := func(m wire.Match) bool {
		reply.More = len(reply.Matches) == file.Limit || size > wire.MaxText
		if !reply.More {
			reply.Matches, size = append(reply.Matches, m), size+len(m.Path)+len(m.Text)
		}
		return !reply.More
	}
	var unread error // why the file that was named cannot be searched
	err = w.search(ctx, file, include, func(name, relative string, d fs.DirEntry) bool {
		if !d.Type().IsRegular() || include != "" && !doublestar.MatchUnvalidated(include, relative) {
			return true
		}
		f, _, err := w.open(name)
		if err != nil {
			return true
		}
		defer f.Close()
		text, _, err := w.textOf(ctx, f, name)
		if err == nil {
			buffer.Reset(text)
			grepText(buffer, name, pattern, found)
		} else if start, _ := w.resolve(file); start == name {
			unread = fmt.Errorf("%s was not searched: %w", name, err)
		}
		return !reply.More
	})
	return reply, cmp.Or(err, unread)
}

// grepText composes accents, so that they match however they are stored.
func grepText(text *bufio.Reader, name string, pattern *regexp.Regexp, found func(wire.Match) bool) {
	var err error
	var line []byte
	for number := 1; ; number++ {
		if line, _, err = nextLine(text, line[:0], 0, maxSearchedLine); err != nil {
			return
		}
		line = norm.NFC.Bytes(line)
		if at := pattern.FindIndex(line); at != nil {
			start := max(min(at[0]-matchContext, len(line)-2*matchContext), 0)
			shown := strings.ToValidUTF8(string(line[start:min(start+2*matchContext, len(line))]), "")
			if !found(wire.Match{Path: wire.Name(name), Line: number, Text: shown}) {
				return
			}
		}
	}
}

// search visits a file, or all below a folder in order of name, until visit
// returns false. It gives each path from the workspace and from the start.
func (w *workspace) search(ctx context.Context, file wire.File, glob string, visit func(name, relative string, d fs.DirEntry) bool) error {
	start, err := w.resolve(file)
	if err != nil {
		return err
	}
	info, err := w.root.Stat(start)
	if err != nil {
		return explain(start, err)
	}
	if !info.IsDir() {
		visit(start, path.Base(start), fs.FileInfoToDirEntry(info))
		return context.Cause(ctx)
	}
	var walk func(dir, relative string) bool
	walk = func(dir, relative string) bool {
		for _, d := range w.children(dir) {
			name, relative := below(dir, d.Name()), below(relative, d.Name())
			if len(name) > wire.MaxPath || denied(file.Deny, name) || isClutter(name, glob) {
				continue
			}
			if ctx.Err() != nil || !visit(name, relative, d) || d.IsDir() && !walk(name, relative) {
				return false
			}
		}
		return true
	}
	walk(start, ".")
	return context.Cause(ctx)
}

// isClutter picks the folders that a search enters only if its glob names them.
func isClutter(name, glob string) bool {
	base := path.Base(name)
	return (base == ".git" || name == wire.Installed) && !strings.Contains(glob, base+"/")
}

// children lists what can be read of a folder.
func (w *workspace) children(dir string) []fs.DirEntry {
	f, _, err := w.open(dir)
	if err != nil {
		return nil
	}
	defer f.Close()
	entries, _ := f.ReadDir(-1)
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries
}
