package docker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/volume"

	"toolgate/sandbox/internal/launch"
)

const (
	ownerLabel = "toolgate.owner"
	// abandonedAfter is far longer than a living owner leaves a container unstarted.
	abandonedAfter = 5 * engineTimeout
)

// An owner is the process that made a container.
type owner struct {
	place string // within which its pid has meaning
	pid   int
	run   string // tells it from an earlier process of the same pid
}

var self = sync.OnceValue(func() owner {
	host, _ := os.Hostname()
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	return owner{place: strings.ReplaceAll(host+"/"+namespace, " ", ""), pid: os.Getpid(), run: launch.NewID()}
})

func (o owner) String() string { return fmt.Sprintf("v1 %s %d %s", o.place, o.pid, o.run) }

// sweep removes what dead programs left behind. Their running containers have
// ended by themselves, but not those that were paused or yet to start.
func (b *backend) sweep(ctx context.Context) error {
	all, err := b.client.ContainerList(ctx, container.ListOptions{All: true, Filters: filters.NewArgs(filters.Arg("label", ownerLabel))})
	for _, c := range all {
		if leftover(c, time.Now()) {
			err = errors.Join(err, b.remove(ctx, c.ID))
		}
	}
	return errors.Join(err, b.sweepVolumes(ctx))
}

// removeVolume sees to a volume that has outlived its container, as happens
// after `docker rm` or when the engine stops. What fails is tried again next time.
func (b *backend) removeVolume(ctx context.Context, name string) {
	if name != "" {
		b.orphans.Store(name, nil)
	}
	for orphan := range b.orphans.Range {
		err := b.client.VolumeRemove(ctx, orphan.(string), false)
		if err == nil || errdefs.IsNotFound(err) {
			b.orphans.Delete(orphan)
		}
	}
}

// sweepVolumes removes guests' volumes that have no container, whoever made them.
func (b *backend) sweepVolumes(ctx context.Context) error {
	orphans, err := b.client.VolumeList(ctx, volume.ListOptions{
		Filters: filters.NewArgs(filters.Arg("label", ownerLabel), filters.Arg("dangling", "true")),
	})
	for _, v := range orphans.Volumes {
		_ = b.client.VolumeRemove(ctx, v.Name, false) // its container's removal may be ahead of us
	}
	return err
}

// leftover spares a container unless it is sure that its owner has no use for it.
func leftover(c container.Summary, now time.Time) bool {
	var o owner
	if _, err := fmt.Sscanf(c.Labels[ownerLabel], "v1 %s %d %s", &o.place, &o.pid, &o.run); err != nil {
		return false
	}
	if me := self(); o.place == me.place && o != me && (o.pid == me.pid || !alive(o.pid)) {
		return true
	}
	inUse := c.State == container.StateRunning || c.State == container.StatePaused
	return !inUse && now.Sub(time.Unix(c.Created, 0)) > abandonedAfter
}

func alive(pid int) bool {
	process, err := os.FindProcess(pid)
	if err != nil {
		return false
	}
	defer func() { _ = process.Release() }()
	return runtime.GOOS == "windows" || !errors.Is(process.Signal(syscall.Signal(0)), os.ErrProcessDone)
}
