package workspace

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"

	"toolgate/sandbox"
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
	entries, plain := tree.toWrite(name, size)
	if !plain || w.Mount || w.lost || capacity > 0 && tree.footprint()+pages(size) > capacity {
		return nil, ErrNeedsSandbox
	}
	if size > w.Quota {
		return nil, w.overQuota(size)
	}
	u := &upload{entries: entries}
	b := w.newBatch(ctx, u, tree)
	b.out.knowOnly(nil, tree)
	if size <= smallFile {
		u.data = make([]byte, size)
		_, err = io.ReadFull(r, u.data)
		err = cmp.Or(err, b.out.reserve(len(u.data)))
		b.out.room += size // the save takes it again
		entries[0].SHA256 = hashOf(u.data)
	} else {
		entries[0].SHA256, err = b.out.addLarge(ctx, r, size)
	}
	if err != nil {
		b.out.keepOnly(ctx, nil)
		return nil, err
	}
	return b.save(ctx, Upload)
}

// toWrite returns the entry of a new file, and then those of the folders that it needs.
func (t Tree) toWrite(name string, size int64) (entries []sandbox.Entry, plain bool) {
	file := cmp.Or(t[name], Entry{Kind: File, Mode: 0o644})
	plain = file.Kind == File && file.Mode&0o200 != 0
	entries = []sandbox.Entry{{Path: name, Kind: sandbox.File, Mode: file.Mode, Size: size}}
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if e := t[dir]; e.Kind == "" {
			entries = append(entries, sandbox.Entry{Path: dir, Kind: sandbox.Dir, Mode: 0o755})
		} else if e.Kind != Folder || e.Mode&0o700 != 0o700 {
			plain = false
		}
	}
	return entries, plain && !slices.ContainsFunc(entries, func(e sandbox.Entry) bool { return len(path.Base(e.Path)) > maxName })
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

// An upload is the source of a save in which one file has been written.
type upload struct {
	entries []sandbox.Entry
	data    []byte // of a small file; a large one is stored already
}

func (u upload) Scan(_ context.Context, _ sandbox.ScanOptions, visit func(sandbox.Entry, []byte) error) error {
	for _, e := range u.entries {
		if err := visit(e, u.data); err != nil {
			return err
		}
	}
	return nil
}

func (upload) Open(context.Context, string) (io.ReadCloser, error)    { return nil, fs.ErrNotExist }
func (upload) AcknowledgeScan(context.Context, []sandbox.Entry) error { return nil }
func (upload) Acknowledge(context.Context, []sandbox.Entry) error     { return nil }
func (upload) Freeze(context.Context) (func(), error)                 { return func() {}, nil }
