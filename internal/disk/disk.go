// Package disk measures the room on a file system, and sets some of it aside.
package disk

import (
	"net/url"
	"path/filepath"
	"strings"
)

// Space is the room in a store, in bytes. The zero Space is that of a store
// with no known limit.
type Space struct{ Free, Total int64 }

// PathOf returns what a file URL names, without the slash that it puts before a Windows drive.
func PathOf(u *url.URL) string {
	if rest := strings.TrimPrefix(u.Path, "/"); filepath.VolumeName(rest) != "" {
		return filepath.FromSlash(rest)
	}
	return filepath.FromSlash(u.Path)
}
