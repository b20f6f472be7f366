package docker

import (
	"io/fs"
	"syscall"
)

func folderOwner(folder fs.FileInfo) (uid, gid int, known bool) {
	stat := folder.Sys().(*syscall.Stat_t)
	return int(stat.Uid), int(stat.Gid), true
}
