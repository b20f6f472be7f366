//go:build linux

package guest

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"toolgate/sandbox/internal/wire"
)

// skills is a copy of the operator's files that nobody has leave to write. Tool
// code owns it and could take that leave, so the guest notices any change, and
// the proxy then sends the files again.
type skills struct {
	mu     sync.Mutex
	digest string
	stamps []stamp
}

// provide unpacks an archive, if one came, and says with More whether one is needed.
func (s *skills) provide(file wire.File) (wire.Reply, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if file.Digest == s.digest && slices.Equal(s.stamps, stampsBelow(wire.Skills)) {
		return wire.Reply{}, nil
	}
	if file.Data == nil {
		return wire.Reply{More: true}, nil
	}
	if err := unpackSkills(tar.NewReader(bytes.NewReader(file.Data))); err != nil {
		return wire.Reply{}, explain(wire.Skills, err)
	}
	s.digest, s.stamps = file.Digest, stampsBelow(wire.Skills)
	return wire.Reply{}, nil
}

func stampsBelow(dir string) (stamps []stamp) {
	_ = filepath.WalkDir(dir, func(name string, _ fs.DirEntry, _ error) error {
		var st unix.Stat_t
		_ = unix.Lstat(name, &st)
		stamps = append(stamps, stampOf(&st))
		return nil
	})
	return stamps
}

// openSkills goes through /tmp, so that a link in the folder's place leads nowhere else.
func openSkills() (*workspace, error) {
	tmp, err := os.OpenRoot(path.Dir(wire.Skills))
	if err != nil {
		return nil, err
	}
	defer tmp.Close()
	root, err := tmp.OpenRoot(path.Base(wire.Skills))
	return &workspace{dir: wire.Skills, root: root}, err
}

// unpackSkills replaces the folder with the files of an archive, read-only.
func unpackSkills(archive *tar.Reader) error {
	const dir = wire.Skills
	setFolderModes(dir, 0o755)
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o755)); err != nil {
		return err
	}
	defer setFolderModes(dir, 0o555)
	w, err := openSkills()
	if err != nil {
		return err
	}
	defer w.root.Close()
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = w.root.MkdirAll(path.Dir(header.Name), 0o755)
		}
		if err == nil {
			err = w.create(header.Name, fs.FileMode(header.Mode)&0o111|0o444, archive, header.Size)
		}
		if err != nil {
			return err
		}
	}
}

func setFolderModes(dir string, mode fs.FileMode) {
	_ = filepath.WalkDir(dir, func(name string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			_ = os.Chmod(name, mode)
		}
		return nil
	})
}

// readable returns the folder in which to read a path: the skills' for a path
// that names it, and else the workspace. The caller calls done.
func (w *workspace) readable(file wire.File) (folder *workspace, done func()) {
	if strings.HasPrefix(string(file.Path)+"/", wire.Skills+"/") {
		if folder, err := openSkills(); err == nil {
			folder.documents = w.documents
			return folder, func() { _ = folder.root.Close() }
		}
	}
	return w, func() {}
}
