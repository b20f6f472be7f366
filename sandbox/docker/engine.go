package docker

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/system"
	"github.com/docker/docker/client"

	"toolgate/sandbox"
)

// engine is what an engine says of itself.
type engine struct {
	system.Info
	podman  bool
	runtime string
}

func inspectEngine(ctx context.Context, c *client.Client, runtime string) (engine, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	version, err := c.ServerVersion(ctx)
	if err != nil {
		return engine{}, fmt.Errorf("the engine at %s does not answer; start it, and see that this user may use its socket: %w", c.DaemonHost(), err)
	}
	info, err := c.Info(ctx)
	if err != nil {
		return engine{}, err
	}
	if info.OSType != "linux" {
		return engine{}, fmt.Errorf("the engine runs %s containers; switch it to Linux containers", info.OSType)
	}
	if _, ok := info.Runtimes[runtime]; runtime != "" && !ok {
		return engine{}, fmt.Errorf("the engine has no runtime %q; install it, or choose one of: %s",
			runtime, strings.Join(slices.Sorted(maps.Keys(info.Runtimes)), ", "))
	}
	podman := slices.ContainsFunc(version.Components, func(c types.ComponentVersion) bool { return strings.Contains(c.Name, "Podman") })
	return engine{Info: info, podman: podman, runtime: cmp.Or(runtime, info.DefaultRuntime)}, nil
}

func (e engine) has(feature string) bool {
	return slices.ContainsFunc(e.SecurityOptions, func(option string) bool { return strings.HasPrefix(option, "name="+feature) })
}

func (e engine) gVisor() bool {
	return strings.Contains(e.runtime+" "+e.Runtimes[e.runtime].Path+" "+e.Runtimes[e.runtime].Type, "runsc")
}

// describe reports the limits that this engine can enforce.
func (e engine) describe(options Options) sandbox.Info {
	info := sandbox.Info{
		Kind:      "docker",
		Isolation: fmt.Sprintf("%s on %s, read-only root, no capabilities", options.Image, e.runtime),
		LimitedBy: "cgroup v" + cmp.Or(e.CgroupVersion, "1"),
		Limits:    options.Limits,
	}
	warn := func(text string) { info.Warnings = append(info.Warnings, text) }
	const cure = "; give the engine that cgroup controller"
	if !e.MemoryLimit {
		info.Limits.Memory, info.Limits.MemoryReserve = 0, 0
		info.Rlimits.Data, info.LimitedBy = options.Limits.Memory, "rlimits"
		warn("the engine cannot limit memory, so it is limited for each process rather than for each sandbox" + cure)
	}
	if !e.PidsLimit {
		info.Limits.PIDs = 0
		warn("the engine cannot limit the number of processes" + cure)
	}
	info.Limits.CPUs = min(info.Limits.CPUs, float64(e.NCPU))
	if !e.CPUCfsQuota {
		info.Limits.CPUs = 0
		warn("the engine cannot limit CPU" + cure)
	}
	switch {
	case e.gVisor():
		// Its own kernel counts processes for each sandbox; Linux would count them for each user.
		info.Rlimits.Processes = options.Limits.PIDs
	case e.has("seccomp"):
		info.Isolation += ", seccomp"
	default:
		warn("the engine has no seccomp filter; use one that has, or the runtime runsc")
	}
	if options.Network != "none" {
		warn(fmt.Sprintf("sandboxes are on the network %q, so their traffic is neither checked nor recorded; set the network to none, and list hosts in policy.egress", options.Network))
	}
	return info
}
