// Package workspace saves the files of a sandbox as checkpoints, and puts them
// back. That one mechanism serves rollback, forks, idle sandboxes and resuming
// on another replica.
//
// Paths here are only ever map keys and strings sent back to a guest. None is
// opened on the host, and none is part of a blob's name.
package workspace

import (
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"toolgate/sandbox"
)

// Kind says what a path is. The zero Kind is a path that does not exist.
type Kind string

// The kinds.
const (
	File    Kind = "file"
	Folder  Kind = "folder"
	Symlink Kind = "symlink"
	Unsaved Kind = "unsaved" // it exists, but the checkpoint holds nothing of it or below it
)

// An Entry describes one path. The zero Entry is a missing one.
type Entry struct {
	Kind   Kind
	Mode   fs.FileMode
	Size   int64
	SHA256 string
	Target string
	Link   string // of a hard link: the first path of the same file
	// Omitted says why the checkpoint lacks what is there now. Unless Kind is
	// Unsaved, the rest is the last version that was saved.
	Omitted sandbox.Reason

	stored string // the chunks, with spaces between them
	stamp  uint64 // on a mount, the guest's
}

// Same reports whether two entries look alike inside a sandbox.
func (e Entry) Same(other Entry) bool {
	e.stored, e.stamp = other.stored, other.stamp
	return e == other
}

func (e Entry) hasContents() bool { return e.Kind == File && e.Size > 0 }

// A Tree maps paths, relative to the workspace, to what is there. As a set of
// changes, it holds the zero Entry for each path that was removed.
type Tree map[string]Entry

// Paths lists the tree in order, so every folder comes before what it holds.
func (t Tree) Paths() []string {
	paths := slices.AppendSeq(make([]string, 0, len(t)), maps.Keys(t))
	slices.Sort(paths)
	return paths
}

// ChangesTo returns what must change to make t look like other.
func (t Tree) ChangesTo(other Tree) Tree { return t.differences(other, Entry.Same) }

func (t Tree) differences(other Tree, equal func(a, b Entry) bool) Tree {
	changes := make(Tree, max(len(other)-len(t), 0))
	for name, entry := range other {
		if !equal(t[name], entry) {
			changes[name] = entry
		}
	}
	for name := range t {
		if _, kept := other[name]; !kept {
			changes[name] = Entry{}
		}
	}
	return changes
}

// with returns a copy of t with changes applied.
func (t Tree) with(changes Tree) Tree {
	next := maps.Clone(t)
	if len(next) == 0 {
		next = make(Tree, len(changes))
	}
	for name, entry := range changes {
		if entry.Kind == "" {
			delete(next, name)
		} else {
			next[name] = entry
		}
	}
	return next
}

// sparing returns t with the given paths as they are in now. The folders above
// them stay too, and whatever is left without a folder goes.
func (t Tree) sparing(paths []string, now Tree) Tree {
	if len(paths) == 0 {
		return t
	}
	spared := Tree{}
	for _, name := range paths {
		spared[name] = now[name]
		for dir := path.Dir(name); dir != "." && now[name].Kind != ""; dir = path.Dir(dir) {
			if t[dir].Kind != Folder {
				spared[dir] = now[dir]
			}
		}
	}
	next := t.with(spared)
	for _, name := range next.Paths() {
		if dir := path.Dir(name); dir != "." && next[dir].Kind != Folder {
			delete(next, name)
		}
	}
	return next.relinked()
}

// relinked mends, in place, the hard links whose first path has gone or become
// another file: the next of them takes its place.
func (t Tree) relinked() Tree {
	var orphans []string
	for name, e := range t {
		if e.Link == "" || e.Omitted != "" {
			continue
		}
		if first := t[e.Link]; first.Link != "" || first.SHA256 != e.SHA256 || first.Mode != e.Mode || first.Omitted != "" {
			orphans = append(orphans, name)
		}
	}
	slices.Sort(orphans)
	heirs := map[Entry]string{}
	for _, name := range orphans {
		e := t[name]
		group := Entry{Link: e.Link, SHA256: e.SHA256, Mode: e.Mode}
		e.Link = heirs[group]
		if e.Link == "" {
			heirs[group] = name
		}
		t[name] = e
	}
	return t
}

const maxPath = 4096

// ValidPath reports whether name is a clean, relative path below the workspace.
// Unlike fs.ValidPath, it allows bytes that are not UTF-8, as Linux does.
func ValidPath(name string) bool {
	return name != "." && len(name) <= maxPath && !strings.Contains(name, "\x00") &&
		fs.ValidPath(strings.ToValidUTF8(name, "?"))
}
