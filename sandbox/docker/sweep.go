package docker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/volume"

	"toolgate/sandbox/internal/launch"
)

const (
	ownerLabel = "toolgate.owner"
	// namePrefix and a sandbox's id name both its container and its volume.
	namePrefix = "toolgate-"
	// abandonedAfter is far longer than a living owner leaves a container unstarted.
	abandonedAfter = 5 * engineTimeout
)

var guestVolume = regexp.MustCompile(`^` + namePrefix + `sb_[a-z2-7]{16}$`)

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

// held has the names of the containers that this process has a use for.
var held sync.Map

// sweep removes what dead programs left behind, and what this one lost track of
// while the engine was failing. Then it removes the guests' volumes that have
// no container, which are of no use to anyone.
func (b *backend) sweep(ctx context.Context) error {
	b.untidy.Store(false)
	all, err := b.client.ContainerList(ctx, container.ListOptions{All: true, Filters: filters.NewArgs(filters.Arg("label", ownerLabel))})
	for _, c := range all {
		if leftover(c, time.Now()) {
			err = errors.Join(err, b.remove(ctx, c.ID))
		}
	}
	// By name, since an engine that stops while making a volume forgets its labels.
	orphans, listErr := b.client.VolumeList(ctx, volume.ListOptions{
		Filters: filters.NewArgs(filters.Arg("name", namePrefix), filters.Arg("dangling", "true")),
	})
	for _, v := range orphans.Volumes {
		if _, inUse := held.Load(v.Name); !inUse && guestVolume.MatchString(v.Name) {
			_ = b.client.VolumeRemove(ctx, v.Name, false) // its owner may be ahead of us
		}
	}
	if err = errors.Join(err, listErr); err != nil {
		b.untidy.Store(true)
	}
	return err
}

// leftover spares a container unless it is sure that its owner has no use for it.
func leftover(c container.Summary, now time.Time) bool {
	var o owner
	if _, err := fmt.Sscanf(c.Labels[ownerLabel], "v1 %s %d %s", &o.place, &o.pid, &o.run); err != nil {
		return false
	}
	switch me := self(); {
	case o == me:
		_, wanted := held.Load(strings.TrimPrefix(strings.Join(c.Names, ""), "/"))
		return !wanted
	case o.place == me.place && (o.pid == me.pid || !alive(o.pid)):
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
