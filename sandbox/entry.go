package sandbox

import (
	"io/fs"
	"strings"

	"toolgate/sandbox/internal/wire"
)

// Kind says what is at a path. Its values never change, so they may be stored.
type Kind uint8

// The kinds of entry.
const (
	File    = Kind(wire.KindFile)
	Dir     = Kind(wire.KindDir)
	Symlink = Kind(wire.KindSymlink)
	Removed = Kind(wire.KindRemoved)
	Omitted = Kind(wire.KindOmitted) // there, but left out of a Scan with all that is below it
)

// A Reason says why a path is left out. Its values never change, so they may be stored.
type Reason string

// The reasons of a [Sandbox.Scan].
const (
	OverQuota  Reason = wire.OverQuota
	Crowded    Reason = wire.Crowded    // with this folder, there would be over 100,000 entries
	TooDeep    Reason = wire.TooDeep    // a path in this folder is longer than 4,095 bytes
	Ignored    Reason = wire.Ignored    // by git
	Busy       Reason = wire.Busy       // it changed while it was read
	Special    Reason = wire.Special    // a socket, a FIFO or a device
	Unreadable Reason = wire.Unreadable // another user's, in a mounted folder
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

	// Only Scan sets these.
	Link   string // of a hard link: the first path of the same file
	Reason Reason // of an Omitted entry
	Stamp  uint64 // acknowledged to another sandbox on the same mount, it saves reading the file there
}

func entryFrom(e wire.Entry) Entry {
	return Entry{string(e.Path), Kind(e.Kind), fs.FileMode(e.Mode), e.Size, e.SHA256, string(e.Target), string(e.Link), Reason(e.Reason), e.Stamp}
}

func (e Entry) wire() wire.Entry {
	return wire.Entry{
		Path: wire.Name(e.Path), Kind: wire.Kind(e.Kind), Mode: uint32(e.Mode),
		Size: e.Size, SHA256: e.SHA256, Target: wire.Name(e.Target),
		Link: wire.Name(e.Link), Reason: string(e.Reason), Stamp: e.Stamp,
	}
}

func plausibleEntry(e wire.Entry) bool {
	return e.Kind >= wire.KindFile && e.Kind <= wire.KindOmitted &&
		e.Mode <= uint32(fs.ModePerm) &&
		e.Size >= 0 && e.Size <= wire.MaxFileSize && (e.Size == 0 || e.Kind == wire.KindFile) &&
		(e.SHA256 == "" || len(e.SHA256) == 64 && strings.Trim(e.SHA256, "0123456789abcdef") == "") &&
		len(e.Target) <= wire.MaxPath && !strings.Contains(string(e.Target), "\x00")
}

// plausibleChange also asks for all that is needed to restore the entry.
func plausibleChange(e wire.Entry) bool {
	return plausibleEntry(e) && localPath(string(e.Path)) &&
		(e.SHA256 != "") == (e.Kind == wire.KindFile) &&
		(e.Target != "") == (e.Kind == wire.KindSymlink) &&
		(e.Reason != "") == (e.Kind == wire.KindOmitted) && (e.Reason == "" || programName.MatchString(e.Reason)) &&
		(e.Link == "" || e.Kind == wire.KindFile && e.Link < e.Path && localPath(string(e.Link)))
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
