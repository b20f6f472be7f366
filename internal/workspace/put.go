package workspace

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"path"

	"toolgate/sandbox"
)

// ErrNeedsSandbox is Put's answer when only a real write can tell what becomes of a file.
var ErrNeedsSandbox = errors.New("the file can only be written in a sandbox")

// Put adds a file to the current checkpoint, with no sandbox. It is for the plain
// case: no link or file is in the way, and a workspace of size bytes, or with 0 of
// any size, surely holds the result. It returns nil if the file was there already.
func (w *Workspace) Put(ctx context.Context, name string, data []byte, size int64) (*Saved, error) {
	tree, err := w.Tree(ctx)
	if err != nil {
		return nil, err
	}
	old, mode := tree[name], fs.FileMode(0o644)
	if old.Kind == File {
		mode = old.Mode
	}
	if w.Mount || w.lost || old.Kind != "" && old.Kind != File || mode&0o200 == 0 || size > 0 && tree.footprint()+pages(int64(len(data))) > size {
		return nil, ErrNeedsSandbox
	}
	u := upload{data: data, entries: []sandbox.Entry{{Path: name, Kind: sandbox.File, Mode: mode, Size: int64(len(data)), SHA256: hashOf(data)}}}
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if e := tree[dir]; e.Kind == "" {
			u.entries = append(u.entries, sandbox.Entry{Path: dir, Kind: sandbox.Dir, Mode: 0o755})
		} else if e.Kind != Folder || e.Mode&0o700 != 0o700 {
			return nil, ErrNeedsSandbox
		}
	}
	for _, e := range u.entries {
		if len(path.Base(e.Path)) > maxName {
			return nil, ErrNeedsSandbox
		}
	}
	return w.newBatch(ctx, u, tree).save(ctx, Upload)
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
	data    []byte
}

func (u upload) Scan(_ context.Context, _ sandbox.ScanOptions, visit func(sandbox.Entry, []byte) error) error {
	for _, e := range u.entries {
		if err := visit(e, u.data[:e.Size]); err != nil {
			return err
		}
	}
	return nil
}

func (u upload) Open(context.Context, string) (io.ReadCloser, error) {
	return io.NopCloser(bytes.NewReader(u.data)), nil
}

func (upload) Acknowledge(context.Context, []sandbox.Entry) error { return nil }
func (upload) Freeze(context.Context) (func(), error)             { return func() {}, nil }
