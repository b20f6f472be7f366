//go:build !linux

package isolation

// EngineSocket returns the socket that a container must mount to reach this
// machine's engine, and the group that may use it. Both are those of the
// engine's virtual machine.
func EngineSocket() (path string, group int) { return "/var/run/docker.sock", 0 }
