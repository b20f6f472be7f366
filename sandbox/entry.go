package sandbox

import (
	"io/fs"
	"strings"

	"toolgate/sandbox/internal/wire"
)

// Kind says what is at a path. Its values never change, so they may be stored.
type Kind uint8

// The kinds of entry. Snapshots leave out FIFOs, sockets and devices.
const (
	File    = Kind(wire.KindFile)
	Dir     = Kind(wire.KindDir)
	Symlink = Kind(wire.KindSymlink)
	Removed = Kind(wire.KindRemoved)
)

// Entry is the state of one path in the workspace.
type Entry struct {
	// Path is relative, with slashes and no empty, "." or ".." element. It need
	// not be UTF-8, and is never safe to use as a path on the host.
	Path   string
	Kind   Kind
	Mode   fs.FileMode // the nine permission bits of a file or folder
	Size   int64       // of a file
	SHA256 string      // of a file, in lower-case hex, as the guest claims it
	Target string      // of a link
}

func entryFrom(e wire.Entry) Entry {
	return Entry{string(e.Path), Kind(e.Kind), fs.FileMode(e.Mode), e.Size, e.SHA256, string(e.Target)}
}

func (e Entry) wire() wire.Entry {
	return wire.Entry{
		Path: wire.Name(e.Path), Kind: wire.Kind(e.Kind), Mode: uint32(e.Mode),
		Size: e.Size, SHA256: e.SHA256, Target: wire.Name(e.Target),
	}
}

func plausibleEntry(e wire.Entry) bool {
	return e.Kind >= wire.KindFile && e.Kind <= wire.KindRemoved &&
		e.Mode <= uint32(fs.ModePerm) &&
		e.Size >= 0 && e.Size <= wire.MaxFileSize && (e.Size == 0 || e.Kind == wire.KindFile) &&
		(e.SHA256 == "" || len(e.SHA256) == 64 && strings.Trim(e.SHA256, "0123456789abcdef") == "") &&
		len(e.Target) <= wire.MaxPath && !strings.Contains(string(e.Target), "\x00")
}

// plausibleChange also asks for all that is needed to restore the entry.
func plausibleChange(e wire.Entry) bool {
	return plausibleEntry(e) && localPath(string(e.Path)) &&
		(e.SHA256 != "") == (e.Kind == wire.KindFile) &&
		(e.Target != "") == (e.Kind == wire.KindSymlink)
}

// localPath is fs.ValidPath for names that need not be UTF-8, without ".".
func localPath(path string) bool {
	for element := range strings.SplitSeq(path, "/") {
		if element == "" || element == "." || element == ".." {
			return false
		}
	}
	return len(path) <= wire.MaxPath && !strings.Contains(path, "\x00")
}
