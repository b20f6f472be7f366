//go:build !linux

package docker

import "io/fs"

func folderOwner(fs.FileInfo) (uid, gid int, known bool) { return 0, 0, false }
