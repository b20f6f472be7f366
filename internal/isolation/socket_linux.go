package isolation

import (
	"syscall"

	"toolgate/sandbox/docker"
)

// EngineSocket returns the socket that a container must mount to reach this
// machine's engine, and the group that may use it.
func EngineSocket() (path string, group int) {
	for _, socket := range docker.Sockets() {
		var stat syscall.Stat_t
		if syscall.Stat(socket, &stat) != nil {
			continue
		}
		if stat.Uid != 0 { // in a rootless engine's containers, its user's files are root's
			return socket, 0
		}
		return socket, int(stat.Gid)
	}
	return "/var/run/docker.sock", 0
}
