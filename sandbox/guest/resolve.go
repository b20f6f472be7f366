//go:build linux

package guest

import (
	"errors"
	"fmt"
	"os"
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/sys/unix"

	"toolgate/sandbox/internal/wire"
)

const maxLinks = 40

// resolve returns the relative path, free of links, to which a name leads.
func (w *workspace) resolve(file wire.File) (string, error) {
	name := string(file.Path)
	if len(name) > wire.MaxPath || strings.Contains(name, "\x00") {
		return "", errors.New("a path has at most 4,095 bytes and no NUL character")
	}
	absolute := name
	if !path.IsAbs(name) {
		absolute = w.dir + "/" + name
	}
	real, err := followLinks(absolute)
	if err != nil {
		return "", explain(name, err)
	}
	resolved, inside := w.relative(real)
	if !inside {
		return "", &wire.Fault{Code: wire.Refused, Message: fmt.Sprintf("%s is outside the workspace; use a path within %s", name, w.dir)}
	}
	if given, _ := w.relative(path.Clean(absolute)); denied(file.Deny, given) || denied(file.Deny, resolved) {
		return "", &wire.Fault{Code: wire.Refused, Message: name + " is a path that the operator has denied"}
	}
	return resolved, nil
}

func (w *workspace) relative(absolute string) (name string, inside bool) {
	if absolute == w.dir {
		return ".", true
	}
	return strings.CutPrefix(absolute, w.dir+"/")
}

// followLinks is filepath.EvalSymlinks for a path whose end need not exist.
func followLinks(name string) (string, error) {
	real, rest := "/", name
	for links := 0; rest != ""; {
		var element string
		element, rest, _ = strings.Cut(rest, "/")
		next := path.Join(real, element)
		target, err := os.Readlink(next)
		if err != nil {
			real = next
			continue
		}
		links++
		if links > maxLinks {
			return "", unix.ELOOP
		}
		if path.IsAbs(target) {
			real = "/"
		}
		rest = target + "/" + rest
	}
	return real, nil
}

// denied reports whether a glob matches a path of the workspace or a folder above it.
// A glob that cannot be read denies everything.
func denied(globs []string, name string) bool {
	for _, glob := range globs {
		for at := path.Join(wire.Workspace, name); at != "/"; at = path.Dir(at) {
			if matched, err := doublestar.Match(glob, at); matched || err != nil {
				return true
			}
		}
	}
	return false
}
