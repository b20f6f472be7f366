package workspace

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// ErrNeedsSandbox is Put's answer when only a real write can tell what becomes of a file.
var ErrNeedsSandbox = errors.New("the file can only be written in a sandbox")

// Put adds a file to the current checkpoint, with no sandbox. It is for the plain
// case, and otherwise reads nothing: no link or file is in the way, and a sandbox
// with a workspace of capacity bytes (0 for any) surely holds the result. It
// returns nil if the file was there already.
func (w *Workspace) Put(ctx context.Context, name string, r io.Reader, size, capacity int64) (*Saved, error) {
	tree, err := w.Tree(ctx)
	if err != nil {
		return nil, err
	}
	changes, plain := tree.toWrite(name, size)
	if !plain || w.Mount || w.lost || capacity > 0 && tree.footprint()+pages(size) > capacity {
		return nil, ErrNeedsSandbox
	}
	if size > w.Quota {
		return nil, w.overQuota(size)
	}
	b := w.newBatch(ctx, nil, tree)
	b.out.knowOnly(nil, tree)
	file := changes[name]
	file.SHA256, err = b.out.add(ctx, r, size)
	if err = cmp.Or(err, b.out.flush(ctx)); err != nil {
		b.out.keepOnly(ctx, nil)
		return nil, err
	}
	changes[name] = b.resolve(name, file, "")
	b.changes = changes
	return b.commit(ctx, tree.with(changes), b.out.keepOnly(ctx, changes), Upload)
}

// toWrite returns the entries of a new file, as yet without its hash, and of the folders that it needs.
func (t Tree) toWrite(name string, size int64) (changes Tree, plain bool) {
	file := cmp.Or(t[name], Entry{Kind: File, Mode: 0o644})
	plain = file.Kind == File && file.Mode&0o200 != 0
	changes = Tree{name: {Kind: File, Mode: file.Mode, Size: size}}
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if e := t[dir]; e.Kind == "" {
			changes[dir] = Entry{Kind: Folder, Mode: 0o755}
		} else if e.Kind != Folder || e.Mode&0o700 != 0o700 {
			plain = false
		}
	}
	return changes, plain && !slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool { return len(part) > maxName })
}

// Remove takes a file out of the current checkpoint, and out of the sandbox if guest is not nil.
func (w *Workspace) Remove(ctx context.Context, guest Guest, name string) (*Saved, error) {
	tree, err := w.Tree(ctx)
	if err != nil {
		return nil, err
	}
	if tree[name].Kind != File {
		return nil, fs.ErrNotExist
	}
	if guest != nil {
		if err := guest.Restore(ctx, Tree{name: {}}.forGuest(), nil); err != nil {
			return nil, err
		}
	}
	return w.record(ctx, tree.sparing([]string{name}, nil), Upload)
}

const maxName = 255 // of one element of a path

func pages(size int64) int64 { return (size + 4095) &^ 4095 }

// footprint is the most room that a tree takes in a sandbox.
func (t Tree) footprint() (size int64) {
	for _, e := range t {
		if e.Link == "" {
			size += pages(e.Size + int64(len(e.Target)))
		}
	}
	return size
}
