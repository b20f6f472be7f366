package docker

import (
	"testing"

	"github.com/docker/docker/api/types/system"

	"toolgate/sandbox"
)

func TestInfoAdmitsWhatAnEngineCannotEnforce(t *testing.T) {
	asked := Options{Network: "none", Limits: sandbox.Limits{Memory: 1 << 30, CPUs: 8, PIDs: 100, Workspace: 1 << 20}}
	able := engine{Info: system.Info{MemoryLimit: true, PidsLimit: true, CPUCfsQuota: true, NCPU: 2, SecurityOptions: []string{"name=seccomp,profile=builtin"}}}
	if info := able.describe(asked); len(info.Warnings) > 0 || info.Limits.CPUs != 2 {
		t.Errorf("an able engine with two cores gives %+v", info)
	}
	asked.Network = "bridge"
	info := engine{}.describe(asked)
	if info.Limits != (sandbox.Limits{Workspace: 1 << 20}) || info.Rlimits.Data != 1<<30 || len(info.Warnings) != 5 {
		t.Errorf("an engine without cgroups or seccomp, on a network, gives %+v", info)
	}
}
