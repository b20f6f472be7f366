package blob

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"toolgate/internal/disk"
)

// staging holds blobs until they are whole. No blob's name begins with a dot.
const staging = ".staging"

// folder keeps each blob as a file below the directory that it names.
type folder string

func openFolder(dir string) (Store, error) {
	f := folder(dir)
	if err := os.MkdirAll(f.path(staging), 0o700); err != nil {
		return nil, fmt.Errorf("blobs: %w; make that folder writable, or name another", err)
	}
	f.dropLeftovers()
	return f, nil
}

// dropLeftovers removes what crashes left half written. It spares recent files,
// which another replica may still be writing.
func (f folder) dropLeftovers() {
	entries, _ := os.ReadDir(f.path(staging))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > time.Hour {
			_ = os.Remove(filepath.Join(f.path(staging), entry.Name()))
		}
	}
}

func (f folder) path(name string) string { return filepath.Join(string(f), filepath.FromSlash(name)) }

func (f folder) Space() disk.Space { return disk.Measure(string(f)) }

func (f folder) Put(ctx context.Context, name string, r io.Reader, size int64) error {
	if err := checkName(name); err != nil {
		return err
	}
	file, err := os.CreateTemp(f.path(staging), "")
	if errors.Is(err, fs.ErrNotExist) && os.MkdirAll(f.path(staging), 0o700) == nil { // someone has emptied the folder
		file, err = os.CreateTemp(f.path(staging), "")
	}
	if err != nil {
		return unavailable(ctx, err)
	}
	contents := &source{r: r, left: size}
	_, err = io.Copy(file, contents)
	if err = errors.Join(err, file.Close()); err == nil {
		err = moveTo(file.Name(), f.path(name))
	}
	if err != nil {
		_ = os.Remove(file.Name())
	}
	return contents.blame(ctx, err)
}

// moveTo makes the target's folder on demand, and again if a Delete has just
// removed it for being empty.
func moveTo(from, to string) error {
	err := os.Rename(from, to)
	for tries := 0; errors.Is(err, fs.ErrNotExist) && tries < 100; tries++ {
		if err = os.MkdirAll(filepath.Dir(to), 0o700); err == nil || errors.Is(err, fs.ErrExist) {
			err = os.Rename(from, to)
		}
	}
	return err
}

func (f folder) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	if _, err := f.Stat(ctx, name); err != nil {
		return nil, err
	}
	file, err := os.Open(f.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNotFound
	} else if err != nil {
		return nil, unavailable(ctx, err)
	}
	return file, nil
}

func (f folder) Stat(ctx context.Context, name string) (Info, error) {
	if err := checkName(name); err != nil {
		return Info{}, err
	}
	info, err := os.Stat(f.path(name))
	switch {
	case errors.Is(err, fs.ErrNotExist), err == nil && info.IsDir():
		return Info{}, ErrNotFound
	case err != nil:
		return Info{}, unavailable(ctx, err)
	}
	return Info{name, info.Size(), info.ModTime()}, nil
}

func (f folder) Delete(ctx context.Context, name string) error {
	if err := checkName(name); err != nil {
		return err
	}
	if err := os.Remove(f.path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return unavailable(ctx, err)
	}
	for dir := path.Dir(name); dir != "." && os.Remove(f.path(dir)) == nil; {
		dir = path.Dir(dir)
	}
	return nil
}

func (f folder) List(ctx context.Context, prefix string) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		err := fs.WalkDir(os.DirFS(string(f)), path.Dir(prefix), func(name string, entry fs.DirEntry, err error) error {
			var info fs.FileInfo
			if err == nil {
				info, err = entry.Info()
			}
			switch {
			case errors.Is(err, fs.ErrNotExist):
				return nil // deleted meanwhile
			case err != nil:
				return err
			case name == staging:
				return fs.SkipDir
			case !entry.IsDir() && strings.HasPrefix(name, prefix) && !yield(Info{name, info.Size(), info.ModTime()}, nil):
				return fs.SkipAll
			}
			return ctx.Err()
		})
		if err != nil {
			yield(Info{}, unavailable(ctx, err))
		}
	}
}
