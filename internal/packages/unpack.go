package packages

import (
	"archive/tar"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"time"
)

// Folder is where a data folder keeps the environment of native sandboxes.
func Folder(dataDir string) string { return filepath.Join(dataDir, "packages") }

// Unpack replaces a folder with an archive's contents, or leaves it as it was. The
// earlier folder stays beside it until the next time, for the sandboxes that have it open.
func Unpack(archive io.Reader, folder string) error {
	if err := os.MkdirAll(filepath.Dir(folder), 0o700); err != nil {
		return err
	}
	fresh, err := os.MkdirTemp(filepath.Dir(folder), "packages-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(fresh)
	root, err := os.OpenRoot(fresh)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := each(archive, func(h *tar.Header, contents io.Reader) error { return create(root, h, contents) }); err != nil {
		return err
	}
	if err := errors.Join(os.Chmod(fresh, 0o755), os.RemoveAll(folder+".old")); err != nil {
		return err
	}
	if err := os.Rename(folder, folder+".old"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Rename(fresh, folder)
}

func create(root *os.Root, h *tar.Header, contents io.Reader) error {
	mode := fs.FileMode(h.Mode) // set apart from the umask, since sandboxes may be another user
	switch h.Typeflag {
	case tar.TypeSymlink:
		return root.Symlink(h.Linkname, h.Name)
	case tar.TypeDir:
		return cmp.Or(root.Mkdir(h.Name, mode), root.Chmod(h.Name, mode))
	}
	file, err := root.OpenFile(h.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, contents)
	// Python trusts a compiled file only if the source still has the time that it had.
	return cmp.Or(err, file.Chmod(mode), file.Close(), root.Chtimes(h.Name, h.ModTime, h.ModTime))
}

// Repack writes an archive's contents as one that replaces a folder in a root file system.
func Repack(archive io.Reader, to io.Writer, folder string) error {
	w := tar.NewWriter(to)
	// A file first takes the place of whatever is there, which a folder would merge with.
	err := cmp.Or(w.WriteHeader(&tar.Header{Name: folder}), w.WriteHeader(&tar.Header{Name: folder, Typeflag: tar.TypeDir, Mode: 0o755}))
	return cmp.Or(err, each(archive, func(h *tar.Header, contents io.Reader) error {
		h.Name = path.Join(folder, h.Name)
		if err := w.WriteHeader(h); err != nil {
			return err
		}
		_, err := io.Copy(w, contents)
		return err
	}), w.Close())
}

// each visits the entries of an archive, with plain modes and no owner. It
// refuses any that is not a file, folder or link in a folder of the archive's own.
func each(archive io.Reader, visit func(*tar.Header, io.Reader) error) error {
	folders := map[string]bool{".": true}
	for r := tar.NewReader(archive); ; {
		h, err := r.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("reading what the installer made: %w", err)
		}
		name := path.Clean(h.Name)
		plain := h.Typeflag == tar.TypeReg || h.Typeflag == tar.TypeDir || h.Typeflag == tar.TypeSymlink
		if !plain || !fs.ValidPath(name) || !folders[path.Dir(name)] || folders[name] {
			return fmt.Errorf("the installer made %.200q, which is not a plain file of the environment", h.Name)
		}
		mode := int64(0o644)
		if h.Typeflag == tar.TypeDir || h.Mode&0o100 != 0 {
			mode = 0o755
		}
		if h.Typeflag == tar.TypeDir {
			folders[name] = true
		}
		clean := &tar.Header{Typeflag: h.Typeflag, Name: name, Linkname: h.Linkname, Size: h.Size, Mode: mode, ModTime: h.ModTime.Truncate(time.Second)}
		if err := visit(clean, r); err != nil {
			return err
		}
	}
}
