//go:build unix

package disk

import "golang.org/x/sys/unix"

// Measure returns the space of the file system that holds dir, or the zero Space if it cannot tell.
func Measure(dir string) Space {
	var fs unix.Statfs_t
	if unix.Statfs(dir, &fs) != nil {
		return Space{}
	}
	s := Space{Free: int64(fs.Bavail) * int64(fs.Bsize), Total: int64(fs.Blocks) * int64(fs.Bsize)} //nolint:unconvert // the types differ between systems
	if fs.Files > 0 && fs.Ffree == 0 {
		s.Free = 0 // no file can be made
	}
	return s
}
