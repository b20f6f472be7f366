//go:build linux && (amd64 || arm64)

package native

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// shown are the globs of all that a sandbox sees of the host: the programs, and
// what they need from /etc in order to run.
var shown = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store",
	"/etc/alternatives", "/etc/ld.so.cache", "/etc/ld-musl-*.path",
	"/etc/localtime", "/etc/os-release", "/etc/debian_version",
	"/etc/mime.types", "/etc/protocols", "/etc/services", "/etc/magic", "/etc/terminfo",
	"/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/openssl.cnf", "/etc/ca-certificates",
	"/etc/pki/ca-trust", "/etc/pki/tls/certs", "/etc/pki/tls/cert.pem", "/etc/crypto-policies",
	"/etc/fonts", "/etc/matplotlibrc", "/etc/python3*", "/etc/java-*/security",
}

// An entry shows a host path read-only, or is a symbolic link.
type entry struct {
	Path   string
	Source string `json:",omitempty"`
	Link   string `json:",omitempty"`
}

// hostView lists what makes up a sandbox's view of the host.
func hostView(hide []string) []entry {
	hidden := []string{"/usr/local/etc"}
	if home, err := os.UserHomeDir(); err == nil && strings.Count(home, "/") > 2 {
		hidden = append(hidden, resolve(home)) // system users have homes such as /usr/sbin
	}
	for _, path := range hide {
		hidden = append(hidden, resolve(path))
	}
	var view []entry
	for _, glob := range shown {
		paths, _ := filepath.Glob(glob)
		for _, path := range paths {
			view = show(view, path, hidden)
		}
	}
	return view
}

// show adds a path to a view. A folder that holds something hidden is put
// together from its other entries: a mount that merely covered the secret would
// fall away when an editor replaced the file.
func show(view []entry, path string, hidden []string) []entry {
	info, err := os.Lstat(path)
	switch {
	case err != nil || slices.Contains(hidden, path):
		return view
	case info.Mode()&fs.ModeSymlink != 0:
		if link, err := os.Readlink(path); err == nil {
			view = append(view, entry{Path: path, Link: link})
		}
		return view
	case !slices.ContainsFunc(hidden, func(h string) bool { return strings.HasPrefix(h, path+"/") }):
		return append(view, entry{Path: path, Source: path})
	case info.Mode()&0o005 != 0o005: // private, and its copy would not be
		return view
	}
	children, _ := os.ReadDir(path)
	for _, child := range children {
		view = show(view, filepath.Join(path, child.Name()), hidden)
	}
	return view
}

// resolve makes a path absolute and follows the links in as much of it as exists.
func resolve(path string) string {
	path, _ = filepath.Abs(path)
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolve(parent), filepath.Base(path))
	}
	return path
}
