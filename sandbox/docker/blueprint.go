package docker

import (
	"fmt"
	"os"
	"path"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"

	"toolgate/sandbox"
	"toolgate/sandbox/internal/launch"
)

// guestPath lies in a volume, since the engine copies nothing into a read-only
// root. The volume is the container's own, and not its user's to write.
const guestPath = "/.toolgate/guest"

// gVisorPIDs is how many host tasks gVisor needs for itself, and gVisorTasksPerPID
// how many for each process within. It dies if it cannot have them.
const (
	gVisorPIDs        = 512
	gVisorTasksPerPID = 4
)

// blueprint describes a sandbox's container.
func (b *backend) blueprint(name string, spec sandbox.Spec) (*container.Config, *container.HostConfig, error) {
	user, err := b.user(spec)
	if err != nil {
		return nil, nil, err
	}
	config := &container.Config{
		Image:      b.image.id,
		Entrypoint: []string{guestPath},
		User:       user,
		Hostname:   launch.Hostname,
		WorkingDir: sandbox.Workspace,
		Labels:     map[string]string{ownerLabel: self().String()},
		StopSignal: "SIGKILL", // the guest heeds no other, and would delay the engine's shutdown
		// The guest's input ends with our connection, and the container with that.
		OpenStdin: true, StdinOnce: true,
		AttachStdin: true, AttachStdout: true, AttachStderr: true,
	}
	if b.image.checksHealth {
		config.Healthcheck = &container.HealthConfig{Test: []string{"NONE"}}
	}
	host := &container.HostConfig{
		AutoRemove:     true,
		Runtime:        b.Runtime,
		NetworkMode:    container.NetworkMode(b.Network),
		IpcMode:        container.IPCModePrivate,
		ReadonlyRootfs: true,
		CapDrop:        []string{"ALL"},
		SecurityOpt:    []string{"no-new-privileges"},
		Init:           new(false),
		LogConfig:      container.LogConfig{Type: "none"}, // any other would copy the protocol to disk
		Resources:      b.resources(),
		ShmSize:        launch.ShmSize(b.Limits),
		Mounts: []mount.Mount{{
			Type: mount.TypeVolume, Source: name, Target: path.Dir(guestPath), VolumeOptions: &mount.VolumeOptions{Labels: config.Labels},
			// Podman gives a new volume to the container's user, but unlike Docker copies into a read-only one.
			ReadOnly: b.engine.podman,
		}},
		Tmpfs: map[string]string{"/tmp": scratch("mode=1777", launch.TmpSize(b.Limits))},
	}
	for _, volume := range b.image.volumes {
		// Uncovered, it would be unlimited room on the host's disk.
		volume = path.Clean(volume)
		if volume != "/tmp" && volume != sandbox.Workspace {
			host.Mounts = append(host.Mounts, mount.Mount{Type: mount.TypeTmpfs, Target: volume, ReadOnly: true})
		}
	}
	b.addWorkspace(host, spec)
	return config, host, nil
}

func (b *backend) addWorkspace(host *container.HostConfig, spec sandbox.Spec) {
	switch {
	case spec.Mount != "":
		host.Mounts = append(host.Mounts, mount.Mount{
			Type: mount.TypeBind, Source: spec.Mount, Target: sandbox.Workspace, ReadOnly: spec.ReadOnly,
			// Older engines leave the mounts below a read-only one writable.
			BindOptions: &mount.BindOptions{NonRecursive: spec.ReadOnly},
		})
	case b.engine.podman: // which takes no uid option
		host.Tmpfs[sandbox.Workspace] = scratch("mode=755,U", b.Limits.Workspace)
	default:
		host.Tmpfs[sandbox.Workspace] = scratch(fmt.Sprintf("mode=755,uid=%d,gid=%[1]d", launch.User), b.Limits.Workspace)
	}
}

func scratch(options string, size int64) string {
	if size > 0 {
		options += fmt.Sprintf(",size=%d", size)
	}
	return "rw,exec,nosuid,nodev," + options
}

func (b *backend) resources() container.Resources {
	limits := b.info.Limits
	r := container.Resources{
		Memory:            limits.Memory,
		MemorySwap:        limits.Memory, // counts memory too, so no swap
		MemoryReservation: limits.MemoryReserve,
		NanoCPUs:          int64(limits.CPUs * 1e9),
	}
	if !b.engine.podman { // where naming one ulimit discards the configured others
		r.Ulimits = []*container.Ulimit{{Name: "core"}}
	}
	if limits.PIDs > 0 {
		r.PidsLimit = new(int64(limits.PIDs + launch.GuestPIDs))
		if b.engine.gVisor() {
			*r.PidsLimit = int64(gVisorPIDs + gVisorTasksPerPID*limits.PIDs)
		}
	}
	return r
}

// user chooses the user under which a mount's new files belong to its owner.
func (b *backend) user(spec sandbox.Spec) (string, error) {
	uid, gid := launch.User, launch.User
	if spec.Mount != "" {
		folder, err := os.Stat(spec.Mount)
		if err != nil {
			return "", fmt.Errorf("cannot mount %s: %w", spec.Mount, err)
		}
		switch owner, group, known := folderOwner(folder); {
		case !known: // the engine's virtual machine translates owners
		case b.engine.has("rootless"):
			uid, gid = 0, 0 // is the engine's own, ordinary user
		case owner != 0 && group != 0:
			uid, gid = owner, group
		case owner != 0:
			uid = owner
		case !spec.ReadOnly:
			return "", fmt.Errorf("%s belongs to root, which a sandbox never is; give it to an ordinary user with chown, or mount it read-only", spec.Mount)
		}
	}
	return fmt.Sprintf("%d:%d", uid, gid), nil
}
